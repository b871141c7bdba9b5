//! Adopting a host's device.

use ash::vk;

use crate::api::Context;
use crate::types::{Error, Result};
use crate::vulkan::{ContextOptions, Device, HostDevice, Runtime};

impl Context {
    /// Works on the host's device. The context never destroys an object of the host's, and never waits
    /// for the device or a queue to be idle.
    ///
    /// The host has chosen the device, the loader and any validation, so those `options` do not apply.
    /// Without a queue, whatever would submit gives [`Error::Unsupported`], and
    /// [`Program::record`](crate::Program::record) is the way to run anything.
    ///
    /// # Safety
    /// The handles must be valid and as `host` describes them, until the context and all that was made
    /// from it have been dropped.
    pub unsafe fn adopt(host: HostDevice, options: ContextOptions) -> Result<Self> {
        if host.api_version < vk::API_VERSION_1_1 {
            return Err(Error::Unsupported { what: "Vulkan 1.1 instance" });
        }
        // SAFETY: as the caller promises.
        let device = unsafe { Device::adopt(host) }?;
        Ok(Self::on(Runtime::new(device, &options)?, &options))
    }
}
