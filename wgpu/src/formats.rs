//! wgpu's texture formats and usages, as Vulkan's.

use restride::vk::{self, Format, ImageUsageFlags};

use crate::wgpu::{self, TextureFormat, TextureUsages};
use crate::{Error, Result};

/// The Vulkan formats that wgpu chose on one device.
#[derive(Clone, Copy)]
pub struct Formats {
    depth24_plus: Format,
    depth24_plus_stencil8: Format,
}

impl Formats {
    /// Repeats wgpu's choice, which only its adapter would tell: 24 bits of depth if the device has them, or else 32.
    pub fn of(device: &wgpu::hal::vulkan::Device) -> Self {
        let needed = vk::FormatFeatureFlags::SAMPLED_IMAGE
            | vk::FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT;
        let instance = device.shared_instance().raw_instance();
        let choose = |preferred, fallback| {
            // SAFETY: the physical device is this instance's.
            let offered = unsafe {
                instance
                    .get_physical_device_format_properties(device.raw_physical_device(), preferred)
            };
            if offered.optimal_tiling_features.contains(needed) { preferred } else { fallback }
        };
        Self {
            depth24_plus: choose(Format::X8_D24_UNORM_PACK32, Format::D32_SFLOAT),
            depth24_plus_stencil8: choose(Format::D24_UNORM_S8_UINT, Format::D32_SFLOAT_S8_UINT),
        }
    }

    pub fn to_vulkan(self, format: TextureFormat) -> Result<Format> {
        Ok(match format {
            TextureFormat::R8Unorm => Format::R8_UNORM,
            TextureFormat::Rg8Unorm => Format::R8G8_UNORM,
            TextureFormat::Rgba8Unorm => Format::R8G8B8A8_UNORM,
            TextureFormat::Rgba8UnormSrgb => Format::R8G8B8A8_SRGB,
            TextureFormat::Bgra8Unorm => Format::B8G8R8A8_UNORM,
            TextureFormat::Bgra8UnormSrgb => Format::B8G8R8A8_SRGB,
            TextureFormat::Rgb10a2Unorm => Format::A2B10G10R10_UNORM_PACK32,
            TextureFormat::Rg11b10Ufloat => Format::B10G11R11_UFLOAT_PACK32,
            TextureFormat::Rgba16Unorm => Format::R16G16B16A16_UNORM,
            TextureFormat::R16Float => Format::R16_SFLOAT,
            TextureFormat::Rg16Float => Format::R16G16_SFLOAT,
            TextureFormat::Rgba16Float => Format::R16G16B16A16_SFLOAT,
            TextureFormat::R32Float => Format::R32_SFLOAT,
            TextureFormat::Rg32Float => Format::R32G32_SFLOAT,
            TextureFormat::Rgba32Float => Format::R32G32B32A32_SFLOAT,
            TextureFormat::Depth16Unorm => Format::D16_UNORM,
            TextureFormat::Depth24Plus => self.depth24_plus,
            TextureFormat::Depth24PlusStencil8 => self.depth24_plus_stencil8,
            TextureFormat::Depth32Float => Format::D32_SFLOAT,
            TextureFormat::Depth32FloatStencil8 => Format::D32_SFLOAT_S8_UINT,
            _ => return Err(Error::UnsupportedFormat { format }),
        })
    }
}

/// The usages that restride can make use of. wgpu's image has at least these.
pub fn image_usage(usage: TextureUsages) -> ImageUsageFlags {
    [
        (TextureUsages::TEXTURE_BINDING, ImageUsageFlags::SAMPLED),
        (TextureUsages::STORAGE_BINDING, ImageUsageFlags::STORAGE),
        (TextureUsages::COPY_SRC, ImageUsageFlags::TRANSFER_SRC),
        (TextureUsages::COPY_DST, ImageUsageFlags::TRANSFER_DST),
    ]
    .into_iter()
    .filter(|&(own, _)| usage.contains(own))
    .fold(ImageUsageFlags::empty(), |all, (_, flag)| all | flag)
}
