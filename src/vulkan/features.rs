//! Optional parts of Vulkan: those with names of ours, and any other.

use std::ffi::{CStr, CString};
use std::mem::offset_of;

use ash::{ext, khr, vk};

/// Optional parts of Vulkan that a host has enabled, or that a context is to enable. No op needs any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Features {
    /// The instance extension `VK_EXT_debug_utils`, with which our commands are labelled.
    pub debug_utils: bool,
    /// `shaderBufferFloat32AtomicAdd` of `VK_EXT_shader_atomic_float`, with which an
    /// [`unordered`](crate::ScatterOptions::unordered) f32 sum needs no sort.
    pub float_atomics: bool,
    /// `storageBuffer8BitAccess`.
    pub storage_8bit: bool,
    /// `storageBuffer16BitAccess`.
    pub storage_16bit: bool,
    /// `shaderFloat16`.
    pub float16: bool,
    /// `shaderInt8`.
    pub int8: bool,
    /// `shaderInt16`.
    pub int16: bool,
    /// `shaderInt64`.
    pub int64: bool,
    /// `subgroupSizeControl` and `computeFullSubgroups`, for
    /// [`KernelOptions::subgroup_size`](crate::KernelOptions::subgroup_size).
    pub subgroup_size_control: bool,
    /// `cooperativeMatrix` of `VK_KHR_cooperative_matrix`, with `vulkanMemoryModel` and its device scope.
    pub cooperative_matrices: bool,
    /// `bufferDeviceAddress`, for [`OperandOptions::by_address`](crate::OperandOptions::by_address).
    pub device_addresses: bool,
    /// `timelineSemaphore`, for [`Semaphores`](crate::Semaphores).
    pub timeline_semaphores: bool,
}

/// The structure and offset of a field.
macro_rules! field {
    ($structure:ident.$($field:ident).+) => {
        (
            <vk::$structure as vk::TaggedStructure>::STRUCTURE_TYPE,
            offset_of!(vk::$structure, $($field).+),
        )
    };
}

type Field = (vk::StructureType, usize);

const MEMORY_MODEL: Field = field!(PhysicalDeviceVulkanMemoryModelFeatures.vulkan_memory_model);
const DEVICE_SCOPE: Field =
    field!(PhysicalDeviceVulkanMemoryModelFeatures.vulkan_memory_model_device_scope);

impl Features {
    /// What we assume unless told otherwise.
    pub const NONE: Self = Self {
        debug_utils: false,
        float_atomics: false,
        storage_8bit: false,
        storage_16bit: false,
        float16: false,
        int8: false,
        int16: false,
        int64: false,
        subgroup_size_control: false,
        cooperative_matrices: false,
        device_addresses: false,
        timeline_semaphores: false,
    };
    /// Labels alone. It keeps that value as features are added, so set the fields one by one to say what you
    /// enabled.
    pub const WANTED: Self = Self { debug_utils: true, ..Self::NONE };

    /// Each of a device's flags, and what it stands for.
    pub(super) fn flags(&mut self) -> [(&mut bool, DeviceFeature); 11] {
        let feature = |extensions, fields: &[Field]| {
            let new = DeviceFeature::new(extensions);
            fields.iter().fold(new, |own, &(structure, offset)| own.field(structure, offset))
        };
        let float_add =
            field!(PhysicalDeviceShaderAtomicFloatFeaturesEXT.shader_buffer_float32_atomic_add);
        let storage_8 = field!(PhysicalDevice8BitStorageFeatures.storage_buffer8_bit_access);
        let storage_16 = field!(PhysicalDevice16BitStorageFeatures.storage_buffer16_bit_access);
        let float16 = field!(PhysicalDeviceShaderFloat16Int8Features.shader_float16);
        let int8 = field!(PhysicalDeviceShaderFloat16Int8Features.shader_int8);
        let int16 = field!(PhysicalDeviceFeatures2.features.shader_int16);
        let int64 = field!(PhysicalDeviceFeatures2.features.shader_int64);
        let subgroups = [
            field!(PhysicalDeviceSubgroupSizeControlFeatures.subgroup_size_control),
            field!(PhysicalDeviceSubgroupSizeControlFeatures.compute_full_subgroups),
        ];
        let matrices =
            [field!(PhysicalDeviceCooperativeMatrixFeaturesKHR.cooperative_matrix), MEMORY_MODEL];
        let addresses = field!(PhysicalDeviceBufferDeviceAddressFeatures.buffer_device_address);
        let timelines = field!(PhysicalDeviceTimelineSemaphoreFeatures.timeline_semaphore);
        [
            (&mut self.float_atomics, feature(&[ext::shader_atomic_float::NAME], &[float_add])),
            (&mut self.storage_8bit, feature(&[khr::_8bit_storage::NAME], &[storage_8])),
            (&mut self.storage_16bit, feature(&[], &[storage_16])),
            (&mut self.float16, feature(&[khr::shader_float16_int8::NAME], &[float16])),
            (&mut self.int8, feature(&[khr::shader_float16_int8::NAME], &[int8])),
            (&mut self.int16, feature(&[], &[int16])),
            (&mut self.int64, feature(&[], &[int64])),
            (
                &mut self.subgroup_size_control,
                feature(&[ext::subgroup_size_control::NAME], &subgroups),
            ),
            (
                &mut self.cooperative_matrices,
                feature(
                    &[khr::cooperative_matrix::NAME, khr::vulkan_memory_model::NAME],
                    &matrices,
                ),
            ),
            (
                &mut self.device_addresses,
                feature(&[khr::buffer_device_address::NAME], &[addresses]),
            ),
            (
                &mut self.timeline_semaphores,
                feature(&[khr::timeline_semaphore::NAME], &[timelines]),
            ),
        ]
    }
}

/// Something of a device's that [`Features`] has no name for: extensions and feature fields, all enabled or none.
///
/// ```
/// use restride::{Context, ContextOptions, DeviceFeature, vk};
///
/// let dot_product = DeviceFeature::new(&[c"VK_KHR_shader_integer_dot_product"]).field(
///     vk::StructureType::PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
///     std::mem::offset_of!(vk::PhysicalDeviceShaderIntegerDotProductFeatures, shader_integer_dot_product),
/// );
/// // SAFETY: the extension depends on no other, and the field is one of its own.
/// let gpu = Context::with_options(unsafe { ContextOptions::new().other_feature(dot_product.clone()) })?;
/// println!("dot products: {}", gpu.has_feature(&dot_product));
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DeviceFeature {
    pub(super) extensions: Vec<CString>,
    pub(super) fields: Vec<Field>,
}

impl DeviceFeature {
    /// These device extensions, which may be none.
    pub fn new(extensions: &[&CStr]) -> Self {
        Self {
            extensions: extensions.iter().map(|&name| name.into()).collect(),
            fields: Vec::new(),
        }
    }

    /// Adds the `VkBool32` that lies `offset` bytes into a feature structure. Vulkan 1.0's are in
    /// `VkPhysicalDeviceFeatures2`. Later ones are named by their extension's structure, never by
    /// `VkPhysicalDeviceVulkan11Features` or its like.
    pub fn field(mut self, structure: vk::StructureType, offset: usize) -> Self {
        self.fields.push((structure, offset));
        // Our atomics have device scope, which is a feature of its own under that memory model.
        self.fields.extend(((structure, offset) == MEMORY_MODEL).then_some(DEVICE_SCOPE));
        self
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        other.extensions.iter().all(|name| self.extensions.contains(name))
            && other.fields.iter().all(|field| self.fields.contains(field))
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.extensions.extend_from_slice(&other.extensions);
        self.extensions.sort();
        self.extensions.dedup();
        self.fields.extend(&other.fields);
    }
}
