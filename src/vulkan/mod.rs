//! The only layer that calls Vulkan. It trusts the plans that it is given.
//!
//! Every object keeps its parent alive through an `Arc`, and a submission keeps alive all that it
//! uses, so that nothing is destroyed too early whatever the caller drops.

mod accesses;
mod adapter;
mod buffer;
mod cache;
mod command_buffer;
mod descriptors;
mod device;
mod feature_chain;
mod features;
mod heap;
mod host;
mod host_frames;
mod images;
mod instance;
mod lent_image;
mod memory;
mod options;
mod pipeline_layout;
mod pipelines;
mod queries;
mod queue;
mod recorder;
mod recycled;
mod replay;
mod resources;
mod runtime;
mod staging;
mod uploads;
mod validation;
mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk;

pub use accesses::accesses;
pub use adapter::devices;
pub use buffer::BUFFER_USAGE;
pub use device::Device;
pub use features::{DeviceFeature, Features};
pub use host::{
    Accesses, BufferAccess, HostBuffer, HostDevice, HostImage, ImageAccess, ImageFormat, Recording,
    Semaphores, check_usage,
};
pub use lent_image::LentImage;
pub use memory::{Block, MemoryUsage};
pub use options::ContextOptions;
pub use pipelines::{Pipeline, ShaderSource};
pub use recorder::BoundPlan;
pub use replay::Replays;
pub use resources::{Buffers, Resources};
pub use runtime::{Runtime, Ticket};

pub use workspace::WorkspaceSize;

use crate::types::{Error, Result};

trait VkResultExt<T> {
    /// The result of the Vulkan function `call`, with its error as ours.
    fn context(self, call: &'static str) -> Result<T>;
}

impl<T> VkResultExt<T> for Result<T, vk::Result> {
    fn context(self, call: &'static str) -> Result<T> {
        self.map_err(|code| match code {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
                Error::OutOfMemory { call }
            }
            vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost,
            code => Error::Vulkan { call, code: code.as_raw() },
        })
    }
}

/// Of a caller's code, only a logger runs under these locks. `drop` must be able to take them while unwinding.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
