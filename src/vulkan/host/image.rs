//! A host's image.

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};

use crate::types::{Fault, Result};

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
    usage: Option<vk::ImageUsageFlags>,
}

impl HostImage {
    /// Level 0 and layer 0 of an image. The format is `R8G8B8A8` or `B8G8R8A8`, as `UNORM` or `SRGB`,
    /// or `R16G16B16A16_SFLOAT` or `R32_SFLOAT`.
    pub fn new(image: vk::Image, format: vk::Format, width: u32, height: u32) -> Self {
        Self { raw: image, format, size: [width, height], level: 0, layer: 0, usage: None }
    }

    /// Chooses a mip level. The width and height must be that level's.
    pub fn level(self, level: u32) -> Self {
        Self { level, ..self }
    }

    /// Chooses an array layer.
    pub fn layer(self, layer: u32) -> Self {
        Self { layer, ..self }
    }

    /// States the usage that the image was made with. A read, a write or a layout that needs another is then refused,
    /// rather than recorded as invalid Vulkan.
    pub fn usage(self, usage: vk::ImageUsageFlags) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// Refuses a read, or else a write, between two `VkImageLayout`s, unless the stated usage allows it.
    pub(crate) fn check_usage(&self, reads: bool, layouts: [i32; 2]) -> Result<(), Fault> {
        let of_layout = |layout| match Layout::from_raw(layout) {
            Layout::COLOR_ATTACHMENT_OPTIMAL | Layout::ATTACHMENT_OPTIMAL => {
                Some(Usage::COLOR_ATTACHMENT)
            }
            Layout::SHADER_READ_ONLY_OPTIMAL | Layout::READ_ONLY_OPTIMAL => {
                Some(Usage::SAMPLED | Usage::INPUT_ATTACHMENT)
            }
            Layout::TRANSFER_SRC_OPTIMAL => Some(Usage::TRANSFER_SRC),
            Layout::TRANSFER_DST_OPTIMAL => Some(Usage::TRANSFER_DST),
            _ => None,
        };
        let copy = if reads { Usage::TRANSFER_SRC } else { Usage::TRANSFER_DST };
        let mut needs = [copy].into_iter().chain(layouts.into_iter().filter_map(of_layout));
        let missing =
            needs.find(|&any_of| self.usage.is_some_and(|usage| !usage.intersects(any_of)));
        missing.map_or(Ok(()), |any_of| {
            Err(Fault::MissingImageUsage { usage: format!("{any_of:?}").replace('|', "or") })
        })
    }

    /// The subresource, which is in one layout at a time.
    pub(crate) fn identity(&self) -> (vk::Image, u32, u32) {
        (self.raw, self.level, self.layer)
    }
}
