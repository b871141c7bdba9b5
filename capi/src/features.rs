//! Optional parts of Vulkan.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use restride::{DeviceFeature, Features, vk};

use crate::context::RestrideContext;
use crate::raw;
use crate::status::{RestrideStatus, Result, give, needed};

/// Optional parts of Vulkan, as bits.
pub type RestrideFeatures = u64;
/// The instance extension `VK_EXT_debug_utils`, with which our commands are labelled.
pub const RESTRIDE_FEATURE_DEBUG_UTILS: RestrideFeatures = 1;
/// `shaderBufferFloat32AtomicAdd` of `VK_EXT_shader_atomic_float`, with which an unordered f32 sum needs no sort.
pub const RESTRIDE_FEATURE_FLOAT_ATOMICS: RestrideFeatures = 2;
/// `storageBuffer8BitAccess`.
pub const RESTRIDE_FEATURE_STORAGE_8BIT: RestrideFeatures = 4;
/// `storageBuffer16BitAccess`.
pub const RESTRIDE_FEATURE_STORAGE_16BIT: RestrideFeatures = 8;
/// `shaderFloat16`.
pub const RESTRIDE_FEATURE_FLOAT16: RestrideFeatures = 16;
/// `shaderInt8`.
pub const RESTRIDE_FEATURE_INT8: RestrideFeatures = 32;
/// `shaderInt16`.
pub const RESTRIDE_FEATURE_INT16: RestrideFeatures = 64;
/// `shaderInt64`.
pub const RESTRIDE_FEATURE_INT64: RestrideFeatures = 128;
/// `subgroupSizeControl` and `computeFullSubgroups`.
pub const RESTRIDE_FEATURE_SUBGROUP_SIZE_CONTROL: RestrideFeatures = 256;
/// `cooperativeMatrix` of `VK_KHR_cooperative_matrix`, with `vulkanMemoryModel` and its device scope.
pub const RESTRIDE_FEATURE_COOPERATIVE_MATRICES: RestrideFeatures = 512;
/// `bufferDeviceAddress`.
pub const RESTRIDE_FEATURE_DEVICE_ADDRESSES: RestrideFeatures = 1024;
/// `timelineSemaphore`.
pub const RESTRIDE_FEATURE_TIMELINE_SEMAPHORES: RestrideFeatures = 2048;

fn flags(features: &mut Features) -> [(RestrideFeatures, &mut bool); 12] {
    [
        (RESTRIDE_FEATURE_DEBUG_UTILS, &mut features.debug_utils),
        (RESTRIDE_FEATURE_FLOAT_ATOMICS, &mut features.float_atomics),
        (RESTRIDE_FEATURE_STORAGE_8BIT, &mut features.storage_8bit),
        (RESTRIDE_FEATURE_STORAGE_16BIT, &mut features.storage_16bit),
        (RESTRIDE_FEATURE_FLOAT16, &mut features.float16),
        (RESTRIDE_FEATURE_INT8, &mut features.int8),
        (RESTRIDE_FEATURE_INT16, &mut features.int16),
        (RESTRIDE_FEATURE_INT64, &mut features.int64),
        (RESTRIDE_FEATURE_SUBGROUP_SIZE_CONTROL, &mut features.subgroup_size_control),
        (RESTRIDE_FEATURE_COOPERATIVE_MATRICES, &mut features.cooperative_matrices),
        (RESTRIDE_FEATURE_DEVICE_ADDRESSES, &mut features.device_addresses),
        (RESTRIDE_FEATURE_TIMELINE_SEMAPHORES, &mut features.timeline_semaphores),
    ]
}

pub fn read_features(bits: RestrideFeatures) -> Features {
    let mut features = Features::NONE;
    flags(&mut features).into_iter().for_each(|(bit, flag)| *flag = bits & bit != 0);
    features
}

fn feature_bits(mut features: Features) -> RestrideFeatures {
    flags(&mut features).into_iter().map(|(bit, flag)| bit * u64::from(*flag)).sum()
}

/// Labels alone. It keeps that value as features are added.
#[unsafe(no_mangle)]
pub extern "C" fn restride_wanted_features() -> RestrideFeatures {
    feature_bits(Features::WANTED)
}

/// The optional parts of Vulkan that are enabled.
#[unsafe(no_mangle)]
pub extern "C" fn restride_context_features(
    context: Option<&RestrideContext>,
    out: Option<&mut MaybeUninit<RestrideFeatures>>,
) -> RestrideStatus {
    give(out, || Ok(feature_bits(needed(context, "context")?.0.features())))
}

/// A `VkBool32` of a structure that `vkGetPhysicalDeviceFeatures2` fills. Vulkan 1.0's are in
/// `VkPhysicalDeviceFeatures2`, and later ones in their extension's structure.
#[repr(C)]
pub struct RestrideFeatureField {
    /// A `VkStructureType`.
    structure: i32,
    /// From `offsetof`.
    offset: u32,
}

/// Device extensions and feature fields, which are all enabled or none. It must name all that they depend on.
#[repr(C)]
pub struct RestrideDeviceFeature {
    extensions: *const *const c_char,
    extension_count: usize,
    fields: *const RestrideFeatureField,
    field_count: usize,
}

impl RestrideDeviceFeature {
    pub fn get(&self) -> Result<DeviceFeature> {
        // SAFETY: only C can make one, and its pointers are valid for the call.
        let (names, fields) = unsafe {
            let names = raw::slice(self.extensions, self.extension_count)?.iter();
            let names = names.map(|&name| needed(raw::text(name), "extensions"));
            (names.collect::<Result<Vec<_>>>()?, raw::slice(self.fields, self.field_count)?)
        };
        Ok(fields.iter().fold(DeviceFeature::new(&names), |feature, field| {
            feature.field(vk::StructureType::from_raw(field.structure), field.offset as usize)
        }))
    }
}

/// Whether all of a feature is enabled. It never is on an adopted device, whose host knows.
#[unsafe(no_mangle)]
pub extern "C" fn restride_context_has_feature(
    context: Option<&RestrideContext>,
    feature: Option<&RestrideDeviceFeature>,
    out: Option<&mut MaybeUninit<bool>>,
) -> RestrideStatus {
    give(out, || Ok(needed(context, "context")?.0.has_feature(&needed(feature, "feature")?.get()?)))
}
