//! A batch's uses of a host's images.

use crate::types::ImageRectangle;

/// A `VkImageLayout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout(pub i32);

impl ImageLayout {
    pub const GENERAL: Self = Self(1);
    const DEPTH_STENCIL_READ_ONLY: Self = Self(4);
    const SHADER_READ_ONLY: Self = Self(5);
    const TRANSFER_SOURCE: Self = Self(6);
    const TRANSFER_DESTINATION: Self = Self(7);
    const DEPTH_READ_ONLY_STENCIL_ATTACHMENT: Self = Self(1_000_117_000);
    const DEPTH_ATTACHMENT: Self = Self(1_000_241_000);
    const DEPTH_READ_ONLY: Self = Self(1_000_241_001);
    const READ_ONLY: Self = Self(1_000_314_000);

    /// Whether it says nothing of a stencil, which then has a layout of its own.
    pub fn is_for_depth_alone(self) -> bool {
        matches!(self, Self::DEPTH_ATTACHMENT | Self::DEPTH_READ_ONLY)
    }
}

/// The way in which a command reaches an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageWay {
    Sample,
    Store,
    CopyFrom,
    CopyTo,
}

impl ImageWay {
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::CopyTo)
    }

    pub fn is_transfer(self) -> bool {
        matches!(self, Self::CopyFrom | Self::CopyTo)
    }

    /// The layout to use an image in. That is the one that it is in, if possible, since a change may decompress it.
    pub fn layout(self, now: ImageLayout) -> ImageLayout {
        match (self, now) {
            (Self::Store, _) | (_, ImageLayout::GENERAL) => ImageLayout::GENERAL,
            (
                Self::Sample,
                ImageLayout::DEPTH_STENCIL_READ_ONLY
                | ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT
                | ImageLayout::DEPTH_READ_ONLY
                | ImageLayout::READ_ONLY,
            ) => now,
            (Self::Sample, _) => ImageLayout::SHADER_READ_ONLY,
            (Self::CopyFrom, _) => ImageLayout::TRANSFER_SOURCE,
            (Self::CopyTo, _) => ImageLayout::TRANSFER_DESTINATION,
        }
    }
}

/// One call that reads or writes an image, whether or not any command comes of it.
#[derive(Clone, Copy, Debug)]
pub struct ImageUse {
    pub rectangle: ImageRectangle,
    /// The least number of an image that is the same level and layer as this one.
    pub subresource: usize,
    pub way: ImageWay,
    /// Before and after.
    pub layouts: [ImageLayout; 2],
    /// Whether the rectangle follows a length.
    pub varies: bool,
}

/// The subresource of an image that is among `uses`.
pub fn subresource_of(uses: &[ImageUse], image: usize) -> usize {
    uses.iter().find(|own| own.rectangle.image == image).map_or(image, |own| own.subresource)
}

/// A copy between a rectangle of an image and a dense array of its texels. If `texels` is written, the
/// image is the source.
///
/// `B` is a [`KernelOperand`](super::KernelOperand) in a graph, and a range of memory in a plan.
#[derive(Clone, Copy, Debug)]
pub struct ImageCopy<B> {
    pub rectangle: ImageRectangle,
    pub texels: B,
}
