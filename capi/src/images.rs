//! The host's images.

use std::mem::MaybeUninit;

use restride::vk::{self, Handle};
use restride::{HostImage, Image, ImageOptions};

use crate::arguments::RestrideArguments;
use crate::batch::{self, RestrideBatch, RestrideValue, add};
use crate::context::RestrideContext;
use crate::enums::{self, RestrideDType};
use crate::program::{RestrideProgram, with_arguments};
use crate::raw;
use crate::status::{RestrideStatus, Result, destroy, give, guard, needed};

/// One level and layer of a host's image.
pub struct RestrideImage(pub Image);

/// A 2D image with one sample. It needs the usage `TRANSFER_SRC` to be read, and `TRANSFER_DST` to be written.
#[repr(C)]
pub struct RestrideHostImage {
    struct_size: usize,
    image: u64,
    /// `R8G8B8A8` or `B8G8R8A8`, as `UNORM` or `SRGB`, or `R16G16B16A16_SFLOAT` or `R32_SFLOAT`.
    format: i32,
    /// The size of the level.
    width: u32,
    height: u32,
    level: u32,
    layer: u32,
    reserved: u32,
    /// What it was made with, so that a use which that does not allow is refused. With 0, nothing is checked.
    usage: u64,
}

/// The image must be alive while work on it is.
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
}

/// # Safety
/// The struct must be the caller's.
unsafe fn read_options(options: *const RestrideImageOptions) -> Result<ImageOptions> {
    // SAFETY: as the caller promises.
    let given = unsafe { raw::read_sized(options) }?;
    let [before, after] = match [given.before, given.after] {
        [0, 0] => [vk::ImageLayout::GENERAL; 2],
        [before, 0] => [vk::ImageLayout::from_raw(before); 2],
        layouts => layouts.map(vk::ImageLayout::from_raw),
    };
    let mut options =
        ImageOptions::new(before, after).channels_first(given.channels_first != 0).bias(given.bias);
    if [given.x, given.y, given.width, given.height] != [0; 4] {
        options = options.rectangle(given.x, given.y, given.width, given.height);
    }
    if given.channels != 0 {
        options = options.channels(given.channels as usize);
    }
    Ok(if given.scale == [0.0; 4] { options } else { options.scale(given.scale) })
}

/// A rectangle as a u8, f16 or f32 value, in the order RGBA. sRGB is not decoded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_read_image(
    batch: Option<&mut RestrideBatch>,
    image: Option<&RestrideImage>,
    dtype: RestrideDType,
    options: *const RestrideImageOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| {
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options) }?;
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
        // SAFETY: the struct is the caller's.
        let ((batch, named), options) = (batch::open(batch)?, unsafe { read_options(options) }?);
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
