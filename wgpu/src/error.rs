//! Everything that can go wrong.

use std::pin::pin;
use std::task::{self, Poll, Waker};

use crate::wgpu;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The device is on Direct3D, Metal, OpenGL or another back end.
    #[error(
        "restride needs Vulkan, but wgpu is on {backend:?}; make the instance with `Backends::VULKAN`"
    )]
    NotVulkan { backend: wgpu::Backend },

    /// A buffer or texture was destroyed or presented, is invalid, or is not on Vulkan.
    #[error("the {what} has been destroyed, or is not a valid Vulkan {what}")]
    Destroyed { what: &'static str },

    /// restride cannot read or write textures of this format.
    #[error("the texture format {format:?} is not supported")]
    UnsupportedFormat { format: wgpu::TextureFormat },

    /// The texture is 1D, 3D or multisampled.
    #[error("a texture must be 2D with one sample, but this is {dimension:?} with {samples}")]
    UnsupportedTexture { dimension: wgpu::TextureDimension, samples: u32 },

    /// The texture lacks the mip level or the array layer.
    #[error("no level {level} and layer {layer} in a texture of {levels} and {layers}")]
    NoSubresource { level: u32, layer: u32, levels: u32, layers: u32 },

    /// No usage of the texture lets us read or write it.
    #[error("the texture needs one of the usages {any_of:?}")]
    MissingUsage { any_of: wgpu::TextureUsages },

    /// A run was given a texture that cannot stand in for the batch's.
    #[error("a texture with the usage {new:?} cannot replace one with {old:?}")]
    OtherUsage { old: wgpu::TextureUsages, new: wgpu::TextureUsages },

    /// The `restride::Batch` inside a [`Batch`](crate::Batch) was swapped for another.
    #[error("the batch's inner `restride::Batch` has been replaced")]
    ReplacedBatch,

    /// restride refused the call, or failed in it.
    #[error(transparent)]
    Restride(#[from] restride::Error),

    /// wgpu refused a call of ours, as it does for a mapped buffer or another device's texture.
    #[error(transparent)]
    Wgpu(#[from] wgpu::Error),

    /// wgpu could not wait for the device.
    #[error(transparent)]
    Poll(#[from] wgpu::PollError),

    /// wgpu would not begin or submit a command buffer, and gave no reason.
    #[error("wgpu's device is lost or destroyed")]
    DeviceUnusable,
}

/// Returns what wgpu reports during `work`, for which it would otherwise call a handler that panics by default.
pub(crate) fn catch_wgpu_errors<T>(
    device: &wgpu::Device,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let outer = device.push_error_scope(wgpu::ErrorFilter::Validation);
    let inner = device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
    let result = work();
    // On a native back end, the future is ready at once.
    let pop = |scope: wgpu::ErrorScopeGuard| match pin!(scope.pop())
        .poll(&mut task::Context::from_waker(Waker::noop()))
    {
        Poll::Ready(error) => error,
        Poll::Pending => None,
    };
    pop(inner).or(pop(outer)).map_or(result, |error| Err(error.into()))
}
