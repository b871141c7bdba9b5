//! Being a guest on a host's device: its handles, buffers, images and command buffers.
#![allow(unsafe_code, reason = "the caller vouches for the host's handles")]

mod buffer;
mod device;
mod image;
mod image_options;
mod recording;

pub use buffer::BufferRange;
pub(crate) use image::Access;
pub use image::Image;
pub use image_options::ImageOptions;
