//! How a batch uses a host's image.

use ash::vk::ImageLayout;

use crate::graph::{self, Extent};
use crate::types::{Adjustment, Fault, Result, Srgb};

/// How [`Batch::read_image`](crate::Batch::read_image) and [`write_image`](crate::Batch::write_image)
/// treat an image.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ImageOptions {
    layouts: [ImageLayout; 2],
    pub(crate) rectangle: Option<[Extent; 4]>,
    pub(crate) channels: Option<usize>,
    pub(crate) channels_first: bool,
    pub(crate) adjustment: Adjustment,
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
            adjustment: Adjustment::NONE,
        }
    }

    /// Only this rectangle of the image.
    pub fn rectangle(self, x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { rectangle: Some([x, y, width, height].map(|side| i64::from(side).into())), ..self }
    }

    /// A rectangle that follows [`Length`](crate::Length)s, for dynamic resolution. Only a run's own rectangle need fit the
    /// image, which the run may [replace](crate::Arguments::image) by one of another size.
    pub fn rectangle_varying(
        self,
        x: impl Into<Extent>,
        y: impl Into<Extent>,
        width: impl Into<Extent>,
        height: impl Into<Extent>,
    ) -> Self {
        Self { rectangle: Some([x.into(), y.into(), width.into(), height.into()]), ..self }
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
    /// 255, and any other is as a shader sees it.
    pub fn scale(self, scale: [f32; 4]) -> Self {
        Self { adjustment: Adjustment { scale, ..self.adjustment }, ..self }
    }

    /// Adds to each channel, after the scale.
    pub fn bias(self, bias: [f32; 4]) -> Self {
        Self { adjustment: Adjustment { bias, ..self.adjustment }, ..self }
    }

    /// Keeps each value within a range, after the bias. A NaN stays.
    pub fn clamp(self, min: f32, max: f32) -> Self {
        Self { adjustment: Adjustment { range: Some([min, max]), ..self.adjustment }, ..self }
    }

    /// Decodes or encodes red, green and blue next to the texel: first in a read, and last in a write. An 8-bit
    /// texel still runs from 0 to 255. Whether the format is `SRGB` or `UNORM` makes no difference.
    pub fn srgb(self, curve: Srgb) -> Self {
        Self { adjustment: Adjustment { curve: Some(curve), ..self.adjustment }, ..self }
    }

    /// The layouts before and after, if they suit a read or else a write.
    pub(crate) fn layouts(&self, reads: bool) -> Result<[graph::ImageLayout; 2], Fault> {
        let argument = match self.layouts {
            [_, ImageLayout::UNDEFINED | ImageLayout::PREINITIALIZED] => "after",
            [ImageLayout::UNDEFINED, _] if reads => "before",
            layouts => return Ok(layouts.map(|own| graph::ImageLayout(own.as_raw()))),
        };
        Err(Fault::BadImageLayout { argument })
    }
}
