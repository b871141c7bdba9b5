//! Borrowing a host's images.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Context, DType, Fault, Result, vk};

/// One level and layer of a 2D colour image that the host made. See [`Context::borrow_image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct HostImage {
    pub(crate) raw: vk::Image,
    format: vk::Format,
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

    /// All that has one layout.
    pub(crate) fn identity(&self) -> (vk::Image, u32, u32) {
        (self.raw, self.level, self.layer)
    }
}

/// How a format lays out a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Texel {
    pub dtype: DType,
    pub channels: usize,
    pub is_bgra: bool,
}

/// A host's image, for [`Batch::read_image`](crate::Batch::read_image) and
/// [`write_image`](crate::Batch::write_image).
#[derive(Clone)]
pub struct Image {
    /// No other borrowing has had it, whereas a handle may come back as another image.
    pub(crate) id: u64,
    pub(crate) host: HostImage,
    pub(crate) texel: Texel,
    pub(crate) context: Context,
}

impl Image {
    pub(crate) fn check_alike(&self, old: &Self) -> Result<(), Fault> {
        if (self.texel, self.host.size) == (old.texel, old.host.size) {
            return Ok(());
        }
        Err(Fault::OtherImage)
    }
}

impl Context {
    /// Makes a host's image usable in batches. This creates no Vulkan object.
    ///
    /// # Safety
    /// The image must be as `image` describes it, with one sample, and have the usage `TRANSFER_SRC`
    /// to be read and `TRANSFER_DST` to be written. Whenever work on it is recorded or pending, it
    /// must be alive and owned by the context's queue family, and the layouts that
    /// [`ImageOptions`](crate::ImageOptions) name must be true and valid for it.
    pub unsafe fn borrow_image(&self, image: HostImage) -> Result<Image> {
        use vk::Format;
        self.check_adopted()?;
        let (dtype, channels, is_bgra) = match image.format {
            Format::R8G8B8A8_UNORM | Format::R8G8B8A8_SRGB => (DType::U8, 4, false),
            Format::B8G8R8A8_UNORM | Format::B8G8R8A8_SRGB => (DType::U8, 4, true),
            Format::R16G16B16A16_SFLOAT => (DType::F16, 4, false),
            Format::R32_SFLOAT => (DType::F32, 1, false),
            format => {
                return Err(
                    Fault::BadFormat { format: format!("{format:?}") }.in_op("borrow_image")
                );
            }
        };
        static ID: AtomicU64 = AtomicU64::new(0);
        Ok(Image {
            id: ID.fetch_add(1, Ordering::Relaxed),
            host: image,
            texel: Texel { dtype, channels, is_bgra },
            context: self.clone(),
        })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.fmt(f)
    }
}
