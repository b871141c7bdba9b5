//! The logical device. It enables no optional feature.

use ash::{khr, vk};

use super::Named;
use super::instance::{Adapter, Instance, lists};
use crate::{ContextOptions, Result};

pub struct Device {
    pub raw: ash::Device,
    pub adapter: Adapter,
    pub instance: Instance,
}

impl Device {
    pub fn new(options: &ContextOptions) -> Result<Self> {
        let instance = Instance::new(options)?;
        let mut adapters = instance.adapters()?;
        let infos: Vec<_> = adapters.iter().map(|adapter| adapter.info.clone()).collect();
        let adapter = adapters.swap_remove(options.device.choose(&infos)?.index);

        // SAFETY: the adapter comes from this instance.
        let offered = unsafe { instance.raw.enumerate_device_extension_properties(adapter.raw) };
        let offered = offered.of("vkEnumerateDeviceExtensionProperties")?;
        // A device that offers this extension must have it enabled.
        let portability = Some(khr::portability_subset::NAME).filter(|name| lists(&offered, name));
        let extensions: Vec<_> = portability.iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.queue_family)
            .queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        // SAFETY: everything that `info` points to outlives the call, and the instance outlives the device.
        let raw =
            unsafe { instance.raw.create_device(adapter.raw, &info, None) }.of("vkCreateDevice")?;
        Ok(Self { raw, adapter, instance })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: each of the device's objects holds an `Arc` of it, so none is left.
        unsafe { self.raw.destroy_device(None) };
    }
}
