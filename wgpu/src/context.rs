//! Adopting wgpu's device.

use std::fmt;
use std::sync::Arc;

use restride::{ContextOptions, Features, HostDevice, vk};

use crate::first_use::EmptyPipelines;
use crate::formats::Formats;
use crate::frames::Frames;
use crate::wgpu::{self, hal::api::Vulkan};
use crate::{Error, Result};

/// restride on a wgpu device. Clones are cheap and share it, between threads too.
#[derive(Clone)]
pub struct Context {
    pub(crate) inner: restride::Context,
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) formats: Formats,
    pub(crate) frames: Arc<Frames>,
    pub(crate) empty_pipelines: Arc<EmptyPipelines>,
}

impl Context {
    /// Works on `device`, and submits to its `queue`. Gives [`Error::NotVulkan`] on any other back end.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Self::with_options(device, queue, ContextOptions::new())
    }

    /// The same, with those `options` that apply to an [adopted](restride::Context::adopt) device.
    pub fn with_options(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: ContextOptions,
    ) -> Result<Self> {
        // SAFETY: nothing destroys the device through these handles.
        let hal = unsafe { device.as_hal::<Vulkan>() }
            .ok_or_else(|| Error::NotVulkan { backend: device.adapter_info().backend })?;
        let instance = hal.shared_instance();
        let mut features = Features::NONE;
        features.debug_utils = instance.extensions().contains(&vk::EXT_DEBUG_UTILS_NAME);
        // wgpu lends no lock on its queue, so restride gets no queue and only records.
        let host = HostDevice::new(
            instance.entry().static_fn().get_instance_proc_addr,
            instance.raw_instance().handle(),
            hal.raw_physical_device(),
            hal.raw_device().handle(),
            instance.instance_api_version(),
            hal.queue_family_index(),
        );
        let host = host.features(features).keep_alive(device.clone());
        // SAFETY: the handles are wgpu's own, and the context holds the device until all that was made from it is gone.
        let inner = unsafe { restride::Context::adopt(host, options) }?;
        Ok(Self {
            device: device.clone(),
            queue: queue.clone(),
            formats: Formats::of(&hal),
            frames: Frames::new(inner.clone()),
            empty_pipelines: Arc::default(),
            inner,
        })
    }

    /// The library's own context, for its limits, its pipeline cache and tensors that wgpu need not see. It has no
    /// queue, so whatever would submit gives [`restride::Error::Unsupported`].
    pub fn restride(&self) -> &restride::Context {
        &self.inner
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
