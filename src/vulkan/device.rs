//! The logical device: ours, which enables only what was asked for, or the host's.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::{ext, khr, vk};

use super::adapter::Adapter;
use super::host::QueueLock;
use super::instance::{Instance, lists};
use super::{ContextOptions, Features, HostDevice, VkResultExt};
use crate::types::{Error, Result};

pub struct Device {
    pub(super) raw: ash::Device,
    pub(super) adapter: Adapter,
    /// The queue that we may submit to, and the host's lock on it.
    pub(super) queue: Option<(vk::Queue, Option<QueueLock>)>,
    pub(super) labels: Option<ext::debug_utils::Device>,
    pub features: Features,
    is_lost: AtomicBool,
    pub(super) instance: Instance,
    /// Declared last, since it may keep the loader and the handles valid.
    _owner: Option<Arc<dyn Any + Send + Sync>>,
}

impl Device {
    pub fn new(options: &ContextOptions) -> Result<Self> {
        let instance = Instance::new(options)?;
        let mut adapters = instance.adapters()?;
        let infos: Vec<_> = adapters.iter().map(|adapter| adapter.info.clone()).collect();
        let adapter = adapters.swap_remove(options.device.choose(&infos)?.index);

        // SAFETY: the adapter comes from this instance.
        let offered = unsafe { instance.raw.enumerate_device_extension_properties(adapter.raw) };
        let offered = offered.context("vkEnumerateDeviceExtensionProperties")?;
        // A device that offers this extension must have it enabled.
        let portability = Some(khr::portability_subset::NAME).filter(|name| lists(&offered, name));
        let mut atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        if options.features.float_atomics && lists(&offered, ext::shader_atomic_float::NAME) {
            let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut atomics);
            // SAFETY: the adapter has Vulkan 1.1, and the extension of the chained structure.
            unsafe { instance.raw.get_physical_device_features2(adapter.raw, &mut chain) };
        }
        let features = Features {
            debug_utils: options.debug_labels,
            float_atomics: atomics.shader_buffer_float32_atomic_add == vk::TRUE,
        };
        let mut atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default()
            .shader_buffer_float32_atomic_add(true);
        let wanted = features.float_atomics.then_some(ext::shader_atomic_float::NAME);
        let extensions: Vec<_> =
            portability.iter().chain(&wanted).map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.queue_family)
            .queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        let info = if features.float_atomics { info.push_next(&mut atomics) } else { info };
        // SAFETY: everything that `info` points to outlives the call, and the instance outlives the device.
        let raw = unsafe { instance.raw.create_device(adapter.raw, &info, None) }
            .context("vkCreateDevice")?;
        // SAFETY: the device was just made with one queue of this family.
        let queue = unsafe { raw.get_device_queue(adapter.queue_family, 0) };
        let labels =
            options.debug_labels.then(|| ext::debug_utils::Device::new(&instance.raw, &raw));
        let queue = Some((queue, None));
        Ok(Self {
            raw,
            adapter,
            queue,
            labels,
            features,
            is_lost: false.into(),
            instance,
            _owner: None,
        })
    }

    /// # Safety
    /// The handles must be as `host` describes them, and outlive the result. The instance must have
    /// Vulkan 1.1.
    pub unsafe fn adopt(host: HostDevice) -> Result<Self> {
        // SAFETY: as the caller promises.
        let instance = unsafe { Instance::adopt(host.loader, host.instance) };
        let adapter = instance
            .adapter(host.physical_device, 0, Some(host.queue_family))?
            .ok_or(Error::Unsupported { what: "Vulkan 1.1, or compute in that queue family" })?;
        // SAFETY: as the caller promises.
        let raw = unsafe { ash::Device::load(instance.raw.fp_v1_0(), host.device) };
        let labels =
            host.features.debug_utils.then(|| ext::debug_utils::Device::new(&instance.raw, &raw));
        let queue = host.queue.map(|(queue, lock)| (queue, Some(lock)));
        Ok(Self {
            raw,
            adapter,
            queue,
            labels,
            features: host.features,
            is_lost: false.into(),
            instance,
            _owner: host.owner,
        })
    }

    /// A lost device may let later waits succeed with undefined results, so a loss is remembered.
    pub(super) fn noting_loss<T>(&self, result: Result<T>) -> Result<T> {
        self.is_lost.fetch_or(matches!(result, Err(Error::DeviceLost)), Ordering::Relaxed);
        result
    }

    pub(super) fn check_alive(&self) -> Result<()> {
        if self.is_lost.load(Ordering::Relaxed) { Err(Error::DeviceLost) } else { Ok(()) }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.instance.is_ours {
            // SAFETY: each of the device's objects holds an `Arc` of it, so none is left.
            unsafe { self.raw.destroy_device(None) };
        }
    }
}
