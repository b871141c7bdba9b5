//! Borrowing a host's images.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use crate::api::{Batch, Context, ImageOptions};
use crate::graph::{ImageLayout, ImageWay};
use crate::types::{Fault, ImageRectangle, Result, TexelFormat};
use crate::vulkan::{HostImage, ImageFormat, LentImage};

/// A host's image, for [`Batch::read_image`](crate::Batch::read_image) and
/// [`write_image`](crate::Batch::write_image).
#[derive(Clone)]
pub struct Image {
    /// Unique in the process. The handle is not: a driver may reuse it for a later image.
    pub(crate) id: u64,
    pub(crate) lent: LentImage,
    pub(crate) context: Context,
}

impl Context {
    /// Makes a host's image usable in batches. This creates no Vulkan object, but for a view of an image whose
    /// [stated usage](HostImage::usage) has `SAMPLED` or `STORAGE`.
    ///
    /// # Safety
    /// The image must be as `image` describes it, with one sample. Unless that states its
    /// usage, it must have `TRANSFER_SRC` to be read and `TRANSFER_DST` to be written.
    /// Now, and whenever work on it is recorded or pending, it must
    /// be alive and owned by the context's queue family, and the layouts that
    /// [`ImageOptions`](crate::ImageOptions) name must be true and valid for it.
    pub unsafe fn borrow_image(&self, image: HostImage) -> Result<Image> {
        self.check_adopted()?;
        // SAFETY: as the caller promises.
        unsafe { self.image("borrow_image", image, false) }
    }

    /// Stands for an image that can be sampled and, if its format allows, stored to. It serves for
    /// [`Batch::export`](crate::Batch::export), and for a program whose every run [names](crate::Arguments::image) a real one.
    pub fn placeholder_image(&self, format: vk::Format, width: u32, height: u32) -> Result<Image> {
        use vk::ImageUsageFlags as Usage;
        let attachments = Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT;
        let usage = Usage::SAMPLED
            | Usage::STORAGE
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | attachments;
        let image = HostImage::new(vk::Image::null(), format, width, height).usage(usage);
        // SAFETY: it is a placeholder, which no run accepts.
        unsafe { self.image("placeholder_image", image, true) }
    }

    /// # Safety
    /// Unless it is a placeholder, the image must be alive, and as `host` describes it.
    unsafe fn image(
        &self,
        op: &'static str,
        host: HostImage,
        is_placeholder: bool,
    ) -> Result<Image> {
        static ID: AtomicU64 = AtomicU64::new(0);
        let format = ImageFormat::of(host.format).map_err(|fault| fault.in_op(op))?;
        let id = ID.fetch_add(1, Ordering::Relaxed);
        // SAFETY: as the caller promises.
        let lent =
            unsafe { LentImage::new(&self.runtime, host, format, is_placeholder.then_some(id)) }?;
        Ok(Image { id, lent, context: self.clone() })
    }
}

/// What an op needs to know of an image that it reads or writes.
pub(crate) struct Access {
    pub way: ImageWay,
    pub layouts: [ImageLayout; 2],
    pub format: TexelFormat,
    pub size: [u32; 2],
}

impl Image {
    pub(crate) fn check_rectangle(&self, rectangle: &ImageRectangle) -> Result<(), Fault> {
        self.lent.host.check_rectangle(rectangle)
    }
}

impl Batch {
    /// Refuses another context's image, and a use that its usage or the layouts rule out.
    pub(crate) fn access(
        &self,
        op: &'static str,
        image: &Image,
        options: &ImageOptions,
        writes: bool,
    ) -> Result<Access> {
        let in_op = |fault: Fault| fault.in_op(op);
        self.check_own(&image.context).map_err(in_op)?;
        let (lent, layouts) = (&image.lent, options.layouts(!writes).map_err(in_op)?);
        let way = lent.way(writes)?;
        lent.check_use(way, layouts).map_err(in_op)?;
        Ok(Access { way, layouts, format: lent.format.texel, size: lent.host.size })
    }

    /// The number of an image in this batch, and that of its subresource.
    pub(crate) fn image_numbers(&mut self, image: &Image) -> (usize, usize) {
        self.tensors.image(&image.lent)
    }

    /// Runs `add`, and if that fails, forgets the images that it has numbered.
    pub(crate) fn with_images<T>(&mut self, add: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let count = self.tensors.images.len();
        add(self).inspect_err(|_| self.tensors.images.truncate(count))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lent.host.fmt(f)
    }
}
