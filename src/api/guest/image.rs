//! Borrowing a host's images.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use crate::api::Context;
use crate::graph::PixelLayout;
use crate::types::{DType, Fault, Result};
use crate::vulkan::HostImage;

/// A host's image, for [`Batch::read_image`](crate::Batch::read_image) and
/// [`write_image`](crate::Batch::write_image).
#[derive(Clone)]
pub struct Image {
    /// Unique in the process. The handle is not: a driver may reuse it for a later image.
    pub(crate) id: u64,
    pub(crate) host: HostImage,
    pub(crate) texel: PixelLayout,
    pub(crate) context: Context,
}

impl Image {
    pub(crate) fn check_alike(&self, old: &Self) -> Result<(), Fault> {
        let is_alike = (self.texel, self.host.size) == (old.texel, old.host.size);
        if is_alike { Ok(()) } else { Err(Fault::OtherImage) }
    }
}

impl Context {
    /// Makes a host's image usable in batches. This creates no Vulkan object.
    ///
    /// # Safety
    /// The image must be as `image` describes it, with one sample. Unless that [states its
    /// usage](HostImage::usage), it must have `TRANSFER_SRC` to be read and `TRANSFER_DST` to be written.
    /// Whenever work on it is recorded or pending, it must
    /// be alive and owned by the context's queue family, and the layouts that
    /// [`ImageOptions`](crate::ImageOptions) name must be true and valid for it.
    pub unsafe fn borrow_image(&self, image: HostImage) -> Result<Image> {
        use vk::Format;
        self.check_adopted()?;
        let name = || format!("{:?}", image.format);
        let (dtype, channels, is_bgra) = match image.format {
            Format::R8G8B8A8_UNORM | Format::R8G8B8A8_SRGB => (DType::U8, 4, false),
            Format::B8G8R8A8_UNORM | Format::B8G8R8A8_SRGB => (DType::U8, 4, true),
            Format::R16G16B16A16_SFLOAT => (DType::F16, 4, false),
            Format::R32_SFLOAT => (DType::F32, 1, false),
            _ => return Err(Fault::BadFormat { format: name() }.in_op("borrow_image")),
        };
        static ID: AtomicU64 = AtomicU64::new(0);
        Ok(Image {
            id: ID.fetch_add(1, Ordering::Relaxed),
            host: image,
            texel: PixelLayout { dtype, channels, channels_first: false, is_bgra },
            context: self.clone(),
        })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.fmt(f)
    }
}
