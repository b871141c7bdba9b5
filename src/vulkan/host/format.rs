//! The formats of a host's images.

use ash::vk::{Format, ImageAspectFlags as Aspects};

use crate::types::{ChannelType, Fault, TexelFormat};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    /// For a depth format, that of its depth alone.
    pub texel: TexelFormat,
    pub aspects: Aspects,
    /// What a device may lack, for [`Error::Unsupported`](crate::Error::Unsupported).
    pub any_use: &'static str,
    pub storage: &'static str,
    pub writing: &'static str,
}

impl ImageFormat {
    pub fn of(format: Format) -> Result<Self, Fault> {
        use ChannelType::*;
        const COLOUR: Aspects = Aspects::COLOR;
        const DEPTH: Aspects = Aspects::DEPTH;
        const BOTH: Aspects = Aspects::from_raw(DEPTH.as_raw() | Aspects::STENCIL.as_raw());
        let is_bgra = matches!(format, Format::B8G8R8A8_UNORM | Format::B8G8R8A8_SRGB);
        let is_srgb = matches!(format, Format::R8G8B8A8_SRGB | Format::B8G8R8A8_SRGB);
        macro_rules! formats {
            ($($name:ident: $channels:literal $channel_type:ident $aspects:ident,)*) => {
                match format {
                    $(Format::$name => Ok(Self {
                        texel: TexelFormat { channel_type: $channel_type, channels: $channels, is_bgra, is_srgb },
                        aspects: $aspects,
                        any_use: concat!("images of the format ", stringify!($name)),
                        storage: concat!("way to write ", stringify!($name), " with the usage STORAGE; it needs TRANSFER_DST"),
                        writing: concat!("way to write the depth format ", stringify!($name)),
                    }),)*
                    _ => Err(Fault::BadFormat { format: format!("{format:?}") }),
                }
            };
        }
        formats! {
            R8_UNORM: 1 Unorm8 COLOUR,
            R8G8_UNORM: 2 Unorm8 COLOUR,
            R8G8B8A8_UNORM: 4 Unorm8 COLOUR,
            R8G8B8A8_SRGB: 4 Unorm8 COLOUR,
            B8G8R8A8_UNORM: 4 Unorm8 COLOUR,
            B8G8R8A8_SRGB: 4 Unorm8 COLOUR,
            A2B10G10R10_UNORM_PACK32: 4 Unorm10 COLOUR,
            R16G16B16A16_UNORM: 4 Unorm16 COLOUR,
            B10G11R11_UFLOAT_PACK32: 3 Float11 COLOUR,
            R16_SFLOAT: 1 Float16 COLOUR,
            R16G16_SFLOAT: 2 Float16 COLOUR,
            R16G16B16A16_SFLOAT: 4 Float16 COLOUR,
            R32_SFLOAT: 1 Float32 COLOUR,
            R32G32_SFLOAT: 2 Float32 COLOUR,
            R32G32B32A32_SFLOAT: 4 Float32 COLOUR,
            D16_UNORM: 1 Unorm16 DEPTH,
            X8_D24_UNORM_PACK32: 1 Unorm24 DEPTH,
            D32_SFLOAT: 1 Float32 DEPTH,
            D24_UNORM_S8_UINT: 1 Unorm24 BOTH,
            D32_SFLOAT_S8_UINT: 1 Float32 BOTH,
        }
    }

    /// The aspect that is read or written.
    pub fn aspect(&self) -> Aspects {
        self.aspects & !Aspects::STENCIL
    }
}
