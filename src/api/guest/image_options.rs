//! How a batch uses a host's image.

use ash::vk::ImageLayout;

use crate::types::{Fault, Result};

/// How [`Batch::read_image`](crate::Batch::read_image) and [`write_image`](crate::Batch::write_image)
/// treat an image.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ImageOptions {
    layouts: [ImageLayout; 2],
    pub(crate) rectangle: Option<[u32; 4]>,
    pub(crate) channels: Option<usize>,
    pub(crate) channels_first: bool,
    pub(crate) scale: [f32; 4],
    pub(crate) bias: [f32; 4],
}

impl ImageOptions {
    /// All of an image that is in the layout `before`, and is to be left in `after`. The tensor is
    /// `[height, width, channels]`, and has the texels' own values.
    ///
    /// Only a batch's first use of an image needs the true `before`. Later ones follow on from it.
    pub fn new(before: ImageLayout, after: ImageLayout) -> Self {
        Self {
            layouts: [before, after],
            rectangle: None,
            channels: None,
            channels_first: false,
            scale: [1.0; 4],
            bias: [0.0; 4],
        }
    }

    /// Only this rectangle of the image.
    pub fn rectangle(self, x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { rectangle: Some([x, y, width, height]), ..self }
    }

    /// The tensor has only this many of red, green, blue and alpha. A write takes the number from its tensor.
    pub fn channels(self, channels: usize) -> Self {
        Self { channels: Some(channels), ..self }
    }

    /// Whether the tensor is `[channels, height, width]`.
    pub fn channels_first(self, channels_first: bool) -> Self {
        Self { channels_first, ..self }
    }

    /// Multiplies red, green, blue and alpha on their way, in either direction. An 8-bit texel runs from 0 to
    /// 255.
    pub fn scale(self, scale: [f32; 4]) -> Self {
        Self { scale, ..self }
    }

    /// Adds to each channel, after the scale.
    pub fn bias(self, bias: [f32; 4]) -> Self {
        Self { bias, ..self }
    }

    /// The layouts before and after, as numbers, if they suit a read or else a write.
    pub(crate) fn layouts(&self, reads: bool) -> Result<[i32; 2], Fault> {
        let argument = match self.layouts {
            [_, ImageLayout::UNDEFINED | ImageLayout::PREINITIALIZED] => "after",
            [ImageLayout::UNDEFINED, _] if reads => "before",
            layouts => return Ok(layouts.map(ImageLayout::as_raw)),
        };
        Err(Fault::BadImageLayout { argument })
    }
}
