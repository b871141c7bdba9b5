//! The logical device: ours, which enables only what was asked for, or the host's.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::{ext, khr, vk};

use super::adapter::Adapter;
use super::feature_chain::FeatureChain;
use super::host::QueueLock;
use super::instance::{Instance, lists};
use super::{ContextOptions, DeviceFeature, Features, HostDevice, VkResultExt};
use crate::types::{Error, Result};

pub struct Device {
    pub(super) raw: ash::Device,
    pub(super) adapter: Adapter,
    /// The queue that we may submit to, and the host's lock on it.
    pub(super) queue: Option<(vk::Queue, Option<QueueLock>)>,
    /// A queue that only transfers, and its family. All of our buffers are shared with that.
    pub(super) transfer_queue: Option<(vk::Queue, u32)>,
    get_address: Option<vk::PFN_vkGetBufferDeviceAddress>,
    /// All that we enabled, on a device of our own.
    pub(super) enabled: DeviceFeature,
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
        let (features, mut enabled) =
            choose_features(options, |feature| instance.offers(adapter.raw, &offered, feature))?;
        // A device that offers this extension must have it enabled.
        if lists(&offered, khr::portability_subset::NAME) {
            enabled.add(&DeviceFeature::new(&[khr::portability_subset::NAME]));
        }
        let extensions: Vec<_> = enabled.extensions.iter().map(|name| name.as_ptr()).collect();
        let queue = |family| {
            vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])
        };
        let families = [adapter.queue_family].into_iter().chain(adapter.transfer_family);
        let queues: Vec<_> = families.map(queue).collect();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        let mut chain = FeatureChain::new(&enabled, true)?;
        info.p_next = chain.head();
        // SAFETY: everything that `info` points to outlives the call, and the instance outlives the device.
        let raw = unsafe { instance.raw.create_device(adapter.raw, &info, None) }
            .context("vkCreateDevice")?;
        // SAFETY: the device was just made with one queue of each of these families.
        let queue = |family| unsafe { raw.get_device_queue(family, 0) };
        Ok(Self {
            queue: Some((queue(adapter.queue_family), None)),
            transfer_queue: adapter.transfer_family.map(|family| (queue(family), family)),
            labels: options
                .debug_labels
                .then(|| ext::debug_utils::Device::new(&instance.raw, &raw)),
            get_address: address_function(&instance, &raw, features),
            raw,
            adapter,
            features,
            enabled,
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
        let get_address = address_function(&instance, &raw, host.features);
        if host.features.device_addresses && get_address.is_none() {
            return Err(Error::Unsupported {
                what: "device addresses, although the host states them",
            });
        }
        Ok(Self {
            raw,
            adapter,
            queue,
            transfer_queue: None,
            labels,
            get_address,
            enabled: DeviceFeature::new(&[]),
            features: host.features,
            is_lost: false.into(),
            instance,
            _owner: host.owner,
        })
    }

    /// # Safety
    /// The buffer must be this device's, bound to memory, and made for device addresses.
    pub(super) unsafe fn address_of(&self, buffer: vk::Buffer) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
        // SAFETY: as the caller promises.
        self.get_address.map_or(0, |get| unsafe { get(self.raw.handle(), &info) })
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

/// Those of the wanted features that the device `offers`: by our names, and all together.
fn choose_features(
    options: &ContextOptions,
    offers: impl Fn(&DeviceFeature) -> Result<bool>,
) -> Result<(Features, DeviceFeature)> {
    let mut features = Features { debug_utils: options.debug_labels, ..options.features };
    let mut enabled = DeviceFeature::new(&[]);
    let mut enable = |feature: &DeviceFeature| {
        let is_offered = offers(feature)?;
        if is_offered {
            enabled.add(feature);
        }
        Ok::<_, Error>(is_offered)
    };
    for (flag, feature) in features.flags() {
        *flag = *flag && enable(&feature)?;
    }
    options.other_features.iter().try_for_each(|feature| enable(feature).map(drop))?;
    Ok((features, enabled))
}

/// A host may have enabled addresses by their extension, or as a part of Vulkan 1.2.
fn address_function(
    instance: &Instance,
    device: &ash::Device,
    features: Features,
) -> Option<vk::PFN_vkGetBufferDeviceAddress> {
    let names = [c"vkGetBufferDeviceAddressKHR", c"vkGetBufferDeviceAddress"];
    // SAFETY: the device is the instance's, and both functions have this signature.
    names.into_iter().filter(|_| features.device_addresses).find_map(|name| unsafe {
        let found = instance.raw.get_device_proc_addr(device.handle(), name.as_ptr());
        std::mem::transmute::<vk::PFN_vkVoidFunction, Option<vk::PFN_vkGetBufferDeviceAddress>>(
            found,
        )
    })
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.instance.is_ours {
            // SAFETY: each of the device's objects holds an `Arc` of it, so none is left.
            unsafe { self.raw.destroy_device(None) };
        }
    }
}
