//! Asking a device for features, through a chain of structures whose types are known only by number.

use std::ffi::c_void;

use ash::vk::{self, StructureType};

use super::DeviceFeature;
use super::instance::{Instance, lists};
use crate::types::{Fault, Result};

/// More than any feature structure has.
const MAX_FIELDS: usize = 128;
/// Each repeats other structures' fields, so a device refuses it beside those. The last is Vulkan 1.4's.
const SUMMARIES: [StructureType; 4] = [
    StructureType::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
    StructureType::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
    StructureType::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
    StructureType::from_raw(55),
];

/// The layout of every feature structure, with room to spare.
#[repr(C)]
struct Structure {
    s_type: StructureType,
    p_next: *mut c_void,
    fields: [vk::Bool32; MAX_FIELDS],
}

/// It begins with `VkPhysicalDeviceFeatures2`.
pub struct FeatureChain(Vec<Structure>);

impl FeatureChain {
    /// The structures of `feature`, with its fields set to `value`.
    pub fn new(feature: &DeviceFeature, value: bool) -> Result<Self> {
        let mut chain = Self(Vec::new());
        chain.structure(StructureType::PHYSICAL_DEVICE_FEATURES_2);
        for &(structure, offset) in &feature.fields {
            *chain.field(structure, offset)? = value.into();
        }
        Ok(chain)
    }

    /// Links the structures. The pointer is valid until the chain is next used.
    pub fn head(&mut self) -> *mut c_void {
        self.0.iter_mut().rfold(std::ptr::null_mut(), |next, own| {
            own.p_next = next;
            std::ptr::from_mut(own).cast()
        })
    }

    fn structure(&mut self, s_type: StructureType) -> &mut Structure {
        let at = self.0.iter().position(|own| own.s_type == s_type).unwrap_or_else(|| {
            self.0.push(Structure {
                s_type,
                p_next: std::ptr::null_mut(),
                fields: [0; MAX_FIELDS],
            });
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    fn field(&mut self, structure: StructureType, offset: usize) -> Result<&mut vk::Bool32> {
        let bytes = offset.checked_sub(std::mem::offset_of!(Structure, fields));
        let bytes = bytes.filter(|bytes| bytes % 4 == 0 && !SUMMARIES.contains(&structure));
        let field = bytes.and_then(|bytes| self.structure(structure).fields.get_mut(bytes / 4));
        let fault = Fault::NotAFeature { structure: structure.as_raw(), offset };
        field.ok_or(fault.in_op("other_feature"))
    }
}

impl Instance {
    /// Whether a device of this instance, with these `extensions`, has all of a feature.
    pub(super) fn offers(
        &self,
        device: vk::PhysicalDevice,
        extensions: &[vk::ExtensionProperties],
        feature: &DeviceFeature,
    ) -> Result<bool> {
        let mut chain = FeatureChain::new(feature, false)?;
        if !feature.extensions.iter().all(|name| lists(extensions, name)) {
            return Ok(false);
        }
        // SAFETY: the device has Vulkan 1.1 and these extensions, whoever named the structures has vouched for them,
        // and each has room for all of its fields.
        unsafe { (self.raw.fp_v1_1().get_physical_device_features2)(device, chain.head().cast()) };
        let mut fields = feature.fields.iter();
        Ok(fields.all(|&(structure, at)| chain.field(structure, at).is_ok_and(|own| *own != 0)))
    }
}
