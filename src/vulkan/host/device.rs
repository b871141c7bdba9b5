//! A host's device.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use ash::vk;

use crate::vulkan::features::Features;

/// Runs its argument while no other thread uses the queue.
pub(crate) type QueueLock = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

/// The handles of a device that the host made. See [`Context::adopt`](crate::Context::adopt).
#[derive(Clone)]
#[must_use]
pub struct HostDevice {
    pub(crate) loader: vk::PFN_vkGetInstanceProcAddr,
    pub(crate) instance: vk::Instance,
    pub(crate) physical_device: vk::PhysicalDevice,
    pub(crate) device: vk::Device,
    pub(crate) queue_family: u32,
    pub(crate) api_version: u32,
    pub(crate) features: Features,
    pub(crate) queue: Option<(vk::Queue, QueueLock)>,
    pub(crate) owner: Option<Arc<dyn Any + Send + Sync>>,
}

impl HostDevice {
    /// A device with no optional feature, and no queue for us. `api_version` is what the instance was
    /// made with, and `queue_family` is that of the command buffers that we will record into.
    pub fn new(
        get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        instance: vk::Instance,
        physical_device: vk::PhysicalDevice,
        device: vk::Device,
        api_version: u32,
        queue_family: u32,
    ) -> Self {
        Self {
            loader: get_instance_proc_addr,
            instance,
            physical_device,
            device,
            queue_family,
            api_version,
            features: Features::NONE,
            queue: None,
            owner: None,
        }
    }

    /// Says what the host enabled.
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Holds a value until the context and all that was made from it are gone, and drops it on whichever thread
    /// dropped the last. Give it what owns the handles, and they cannot be destroyed too early.
    pub fn keep_alive(self, owner: impl Any + Send + Sync) -> Self {
        Self { owner: Some(Arc::new(owner)), ..self }
    }

    /// Lends a queue of the family, so that the context can submit as well as record.
    ///
    /// `under_lock` must take the host's lock on the queue, call its argument once, and release the
    /// lock. The queue is used nowhere else. The argument only submits, and never waits.
    pub fn queue(
        self,
        queue: vk::Queue,
        under_lock: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        Self { queue: Some((queue, Arc::new(under_lock))), ..self }
    }
}

impl fmt::Debug for HostDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostDevice").field("device", &self.device).finish_non_exhaustive()
    }
}
