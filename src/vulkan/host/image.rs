//! A host's image.

use ash::vk;

/// One level and layer of a 2D colour image that the host made. See
/// [`Context::borrow_image`](crate::Context::borrow_image).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct HostImage {
    pub(crate) raw: vk::Image,
    pub(crate) format: vk::Format,
    pub(crate) size: [u32; 2],
    pub(crate) level: u32,
    pub(crate) layer: u32,
}

impl HostImage {
    /// Level 0 and layer 0 of an image. The format is `R8G8B8A8` or `B8G8R8A8`, as `UNORM` or `SRGB`,
    /// or `R16G16B16A16_SFLOAT` or `R32_SFLOAT`.
    pub fn new(image: vk::Image, format: vk::Format, width: u32, height: u32) -> Self {
        Self { raw: image, format, size: [width, height], level: 0, layer: 0 }
    }

    /// Chooses a mip level. The width and height must be that level's.
    pub fn level(self, level: u32) -> Self {
        Self { level, ..self }
    }

    /// Chooses an array layer.
    pub fn layer(self, layer: u32) -> Self {
        Self { layer, ..self }
    }

    /// The subresource, which is in one layout at a time.
    pub(crate) fn identity(&self) -> (vk::Image, u32, u32) {
        (self.raw, self.level, self.layer)
    }
}
