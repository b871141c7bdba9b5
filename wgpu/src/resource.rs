//! A borrowed buffer or texture, and what wgpu must do with it before a run.

use std::iter::{empty, once};
use std::sync::Arc;

use crate::error::catch_wgpu_errors;
use crate::first_use::FirstUse;
use crate::wgpu::{self, hal::api::Vulkan};
use crate::{Context, Error, Result};

pub enum Handle {
    Buffer(wgpu::Buffer),
    /// With the state that every run finds it in and leaves it in.
    Texture(wgpu::Texture, wgpu::TextureUses),
}

/// Keeps a buffer or texture alive, unless its owner destroys it.
pub struct Resource {
    handle: Handle,
    first_uses: Vec<FirstUse>,
}

impl Resource {
    /// Has wgpu validate the resource, which shows that it belongs to the context's device.
    pub fn new(
        context: &Context,
        handle: Handle,
        first_uses: impl FnOnce() -> Vec<FirstUse>,
    ) -> Result<Arc<Self>> {
        handle.check_alive()?;
        catch_wgpu_errors(&context.device, || {
            let resource = Arc::new(Self { handle, first_uses: first_uses() });
            drop(hand_over(&context.device, &[&resource]));
            Ok(resource)
        })
    }

    pub fn check_alive(&self) -> Result<()> {
        self.handle.check_alive()
    }
}

impl Handle {
    fn check_alive(&self) -> Result<()> {
        // SAFETY: the guards are dropped unused.
        let (is_alive, what) = unsafe {
            match self {
                Self::Buffer(buffer) => (buffer.as_hal::<Vulkan>().is_some(), "buffer"),
                Self::Texture(texture, _) => (texture.as_hal::<Vulkan>().is_some(), "texture"),
            }
        };
        if is_alive { Ok(()) } else { Err(Error::Destroyed { what }) }
    }
}

/// The commands that must come right before a run, in the same submission.
///
/// They clear what is new, and put each texture in its state. They also show wgpu that the submission uses these
/// resources, so that it frees none too early, and refuses one that is mapped or destroyed.
pub fn hand_over(device: &wgpu::Device, resources: &[&Arc<Resource>]) -> wgpu::CommandBuffer {
    let label = Some("restride: hand over");
    let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label });
    for first_use in resources.iter().flat_map(|resource| &resource.first_uses) {
        first_use.encode(&mut encoder);
    }
    for resource in resources {
        match resource.handle {
            Handle::Buffer(ref buffer) => {
                let state = wgpu::BufferUses::STORAGE_READ_WRITE;
                encoder
                    .transition_resources(once(wgpu::BufferTransition { buffer, state }), empty());
            }
            Handle::Texture(ref texture, state) => {
                let transition = wgpu::TextureTransition { texture, selector: None, state };
                encoder.transition_resources(empty(), once(transition));
            }
        }
    }
    encoder.finish()
}
