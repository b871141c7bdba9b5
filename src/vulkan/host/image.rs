//! A host's image.

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};

use crate::types::{Fault, ImageRectangle, Result};

/// One level and layer of a 2D image that the host made. See
/// [`Context::borrow_image`](crate::Context::borrow_image).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct HostImage {
    pub(crate) raw: vk::Image,
    pub(crate) format: vk::Format,
    pub(crate) size: [u32; 2],
    pub(crate) level: u32,
    pub(crate) layer: u32,
    pub(crate) usage: Option<vk::ImageUsageFlags>,
}

impl HostImage {
    /// Level 0 and layer 0 of an image. The format is one of:
    ///
    /// - `R8G8B8A8` or `B8G8R8A8`, as `UNORM` or `SRGB`;
    /// - `R8`, `R8G8`, `R16G16B16A16` or `A2B10G10R10`, as `UNORM`;
    /// - one, two or four channels of 16 or 32 bits as `SFLOAT`, or `B10G11R11_UFLOAT`;
    /// - only to be read, `D16_UNORM`, `X8_D24_UNORM`, `D32_SFLOAT`, `D24_UNORM_S8_UINT` or `D32_SFLOAT_S8_UINT`.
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

    /// States the usage that the image was made with. With `SAMPLED` or `STORAGE`, kernels then read or write it where it
    /// lies. A read, a write or a layout that needs another usage is refused, rather than recorded as invalid Vulkan.
    pub fn usage(self, usage: vk::ImageUsageFlags) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// Refuses a use between two layouts, unless the stated usage allows it.
    pub(crate) fn check_usage(&self, needed: Usage, layouts: [Layout; 2]) -> Result<(), Fault> {
        let of_layout = |layout| match layout {
            Layout::COLOR_ATTACHMENT_OPTIMAL => Some(Usage::COLOR_ATTACHMENT),
            Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL | Layout::DEPTH_ATTACHMENT_OPTIMAL => {
                Some(Usage::DEPTH_STENCIL_ATTACHMENT)
            }
            Layout::ATTACHMENT_OPTIMAL => {
                Some(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT)
            }
            Layout::SHADER_READ_ONLY_OPTIMAL => Some(Usage::SAMPLED | Usage::INPUT_ATTACHMENT),
            Layout::READ_ONLY_OPTIMAL
            | Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
            | Layout::DEPTH_READ_ONLY_OPTIMAL => {
                Some(Usage::SAMPLED | Usage::INPUT_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT)
            }
            Layout::TRANSFER_SRC_OPTIMAL => Some(Usage::TRANSFER_SRC),
            Layout::TRANSFER_DST_OPTIMAL => Some(Usage::TRANSFER_DST),
            _ => None,
        };
        let mut needs = [needed].into_iter().chain(layouts.into_iter().filter_map(of_layout));
        let missing =
            needs.find(|&any_of| self.usage.is_some_and(|usage| !usage.intersects(any_of)));
        missing.map_or(Ok(()), |any_of| {
            Err(Fault::MissingImageUsage { usage: format!("{any_of:?}").replace('|', "or") })
        })
    }

    pub(crate) fn check_rectangle(&self, rectangle: &ImageRectangle) -> Result<(), Fault> {
        [1, 0].into_iter().enumerate().try_for_each(|(axis, at)| {
            let [start, size] = [rectangle.corner[at], rectangle.size[at]].map(i128::from);
            let length = self.size[at] as usize;
            if start + size <= length as i128 {
                Ok(())
            } else {
                Err(Fault::WindowOutside { axis, start, size, length })
            }
        })
    }
}
