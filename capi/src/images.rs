//! The host's images.

use std::mem::MaybeUninit;

use restride::vk::{self, Handle};
use restride::{HostImage, Image, ImageOptions};

use crate::arguments::RestrideArguments;
use crate::batch::{self, Named, RestrideBatch, RestrideValue, add};
use crate::context::RestrideContext;
use crate::enums::{self, RestrideDType, RestrideSrgb};
use crate::program::{RestrideProgram, with_arguments};
use crate::raw;
use crate::status::{RestrideStatus, Result, destroy, give, guard, needed};

/// One level and layer of a host's image.
pub struct RestrideImage(pub Image);

/// A 2D image with one sample. Unless `usage` has `SAMPLED` or `STORAGE`, it needs `TRANSFER_SRC` to be read and
/// `TRANSFER_DST` to be written.
#[repr(C)]
pub struct RestrideHostImage {
    struct_size: usize,
    image: u64,
    /// A `VkFormat` that docs/images.md lists.
    format: i32,
    /// The size of the level.
    width: u32,
    height: u32,
    level: u32,
    layer: u32,
    reserved: u32,
    /// What it was made with, so that kernels can reach it where it lies, and a use which that does not allow is
    /// refused. With 0, nothing is checked.
    usage: u64,
}

/// The image must be alive now, and while work on it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_image_borrow(
    context: Option<&RestrideContext>,
    image: *const RestrideHostImage,
    out: Option<&mut MaybeUninit<Box<RestrideImage>>>,
) -> RestrideStatus {
    // SAFETY: the struct is the caller's, who vouches for the image.
    give(out, || unsafe {
        let given = raw::read_sized(image)?;
        raw::check_reserved(given.reserved)?;
        let handle = vk::Image::from_raw(needed(Some(given.image).filter(|&it| it != 0), "image")?);
        let mut image =
            HostImage::new(handle, vk::Format::from_raw(given.format), given.width, given.height);
        if given.usage != 0 {
            image = image.usage(vk::ImageUsageFlags::from_raw(given.usage as u32));
        }
        Ok(Box::new(RestrideImage(
            needed(context, "context")?
                .0
                .borrow_image(image.level(given.level).layer(given.layer))?,
        )))
    })
}

/// Stands for an image in a plan that is exported, or in a program whose every run names a real one.
#[unsafe(no_mangle)]
pub extern "C" fn restride_image_placeholder(
    context: Option<&RestrideContext>,
    format: i32,
    width: u32,
    height: u32,
    out: Option<&mut MaybeUninit<Box<RestrideImage>>>,
) -> RestrideStatus {
    give(out, || {
        let image = needed(context, "context")?.0.placeholder_image(
            vk::Format::from_raw(format),
            width,
            height,
        )?;
        Ok(Box::new(RestrideImage(image)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_image_destroy(image: Option<Box<RestrideImage>>) {
    destroy(image);
}

#[repr(C)]
pub struct RestrideImageOptions {
    struct_size: usize,
    /// The `VkImageLayout` that the image is in, and the one to leave it in. With an `after` of 0 it stays in
    /// `before`. If both are 0, it is in `VK_IMAGE_LAYOUT_GENERAL` and stays there.
    before: i32,
    after: i32,
    /// A rectangle. All zeros stand for the whole image.
    x: u32,
    y: u32,
    width: u32,
    height: u32,
    /// How many of red, green, blue and alpha the tensor has. 0 is all that there are.
    channels: u32,
    channels_first: u32,
    /// Each value becomes `value * scale + bias`, where an 8-bit texel runs from 0 to 255. A scale of
    /// all zeros stands for all ones.
    scale: [f32; 4],
    bias: [f32; 4],
    /// Unless they are 0, extents that take the place of `x`, `y`, `width` and `height`, for a rectangle that follows lengths.
    extents: [RestrideValue; 4],
    /// Applies to the colours next to the texel: first in a read, and last in a write.
    srgb: RestrideSrgb,
    /// Whether to keep each value from `min` to `max`, after the bias.
    clamps: u32,
    min: f32,
    max: f32,
}

/// # Safety
/// The struct must be the caller's.
unsafe fn read_options(
    options: *const RestrideImageOptions,
    named: &Named,
) -> Result<ImageOptions> {
    // SAFETY: as the caller promises.
    let given = unsafe { raw::read_sized(options) }?;
    let [before, after] = match [given.before, given.after] {
        [0, 0] => [vk::ImageLayout::GENERAL; 2],
        [before, 0] => [vk::ImageLayout::from_raw(before); 2],
        layouts => layouts.map(vk::ImageLayout::from_raw),
    };
    let mut options =
        ImageOptions::new(before, after).channels_first(given.channels_first != 0).bias(given.bias);
    let fixed = [given.x, given.y, given.width, given.height];
    if fixed != [0; 4] || given.extents != [0; 4] {
        let side = |at: usize| match given.extents[at] {
            0 => Ok(i64::from(fixed[at]).into()),
            extent => named.extent(extent),
        };
        options = options.rectangle_varying(side(0)?, side(1)?, side(2)?, side(3)?);
    }
    if given.clamps != 0 {
        options = options.clamp(given.min, given.max);
    }
    options = enums::srgb(given.srgb)?.into_iter().fold(options, ImageOptions::srgb);
    if given.channels != 0 {
        options = options.channels(given.channels as usize);
    }
    Ok(if given.scale == [0.0; 4] { options } else { options.scale(given.scale) })
}

/// A rectangle as a u8, i8, f16, bf16 or f32 value, in the order RGBA. sRGB is decoded only on request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_read_image(
    batch: Option<&mut RestrideBatch>,
    image: Option<&RestrideImage>,
    dtype: RestrideDType,
    options: *const RestrideImageOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options, named) }?;
        Ok(batch.read_image(&needed(image, "image")?.0, enums::dtype(dtype)?, options)?)
    })
}

/// Colours that `x` lacks become 0, and a missing alpha is opaque.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_write_image(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    image: Option<&RestrideImage>,
    options: *const RestrideImageOptions,
) -> RestrideStatus {
    guard(|| {
        let (batch, named) = batch::open(batch)?;
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options, named) }?;
        Ok(batch.write_image(named.operand(x)?, &needed(image, "image")?.0, options)?)
    })
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestrideImageAccess {
    image: u64,
    level: u32,
    layer: u32,
    before: i32,
    after: i32,
    stages: u32,
    access: u32,
}

/// Copies up to `capacity` of the images that a run uses. `count` gets the number of all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_image_accesses(
    program: Option<&RestrideProgram>,
    arguments: *const RestrideArguments,
    accesses: *mut RestrideImageAccess,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    let access = |it: restride::ImageAccess| RestrideImageAccess {
        image: it.image.as_raw(),
        level: it.level,
        layer: it.layer,
        before: it.before.as_raw(),
        after: it.after.as_raw(),
        stages: it.stages.as_raw(),
        access: it.access.as_raw(),
    };
    // SAFETY: the arguments are the caller's, who has that much room.
    give(count, || unsafe {
        let (program, arguments) = with_arguments(program, arguments)?;
        let all: Vec<_> = program.0.accesses(&arguments)?.images.into_iter().map(access).collect();
        Ok(raw::fill(accesses, capacity, &all))
    })
}
