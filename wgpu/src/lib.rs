//! [restride] on a wgpu device, with wgpu's buffers and textures as operands and no `unsafe` for the user.
//!
//! A [`Context`] borrows buffers as [`Tensor`]s and textures as [`Texture`]s. A [`Batch`] has all of restride's ops,
//! and becomes a [`Program`], whose runs go to wgpu's queue in order with wgpu's own work.
//!
//! The device must be on Vulkan: any other gives [`Error::NotVulkan`]. The feature `wgpu-31`, which is the default, or
//! `wgpu-30` chooses the version of wgpu.
//!
//! Two mistakes are undefined behaviour, because wgpu offers no way to rule them out:
//! - calling `destroy` on a buffer or texture in one thread, while another is inside [`Program::run`] with it;
//! - with wgpu 30, mixing the objects of two `wgpu::Instance`s, which that version cannot tell apart.

#[cfg(all(feature = "wgpu-30", feature = "wgpu-31"))]
compile_error!("`wgpu-30` needs `default-features = false`, since `wgpu-31` is the default");
#[cfg(not(any(feature = "wgpu-30", feature = "wgpu-31")))]
compile_error!("choose a version of wgpu with the feature `wgpu-30` or `wgpu-31`");

#[cfg(doctest)]
#[doc = include_str!("../../docs/wgpu.md")]
struct Manual;

mod arguments;
mod batch;
mod context;
mod error;
mod first_use;
mod formats;
mod frames;
mod image_options;
mod program;
mod resource;
mod run;
mod tensor;
mod texture;

pub use restride;
#[cfg(all(feature = "wgpu-30", not(feature = "wgpu-31")))]
pub use wgpu_30 as wgpu;
#[cfg(feature = "wgpu-31")]
pub use wgpu_31 as wgpu;

pub use arguments::Arguments;
pub use batch::Batch;
pub use context::Context;
pub use error::{Error, Result};
pub use image_options::ImageOptions;
pub use program::Program;
pub use run::Run;
pub use tensor::Tensor;
pub use texture::Texture;
