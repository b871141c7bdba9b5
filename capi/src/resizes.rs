//! The ops that resize.

use std::mem::MaybeUninit;

use restride::{Align, CropOptions, Filter, Letterbox, ResizeOptions};

use crate::batch::{RestrideBatch, RestrideValue, RestrideValues, add};
use crate::enums::{self, RestrideDType};
use crate::raw::{self, RestrideInts, RestrideScalar};
use crate::status::{Failure, RestrideStatus, Result, give};

pub type RestrideFilter = u32;
pub const RESTRIDE_FILTER_LINEAR: RestrideFilter = 0;
pub const RESTRIDE_FILTER_NEAREST: RestrideFilter = 1;
pub const RESTRIDE_FILTER_CUBIC: RestrideFilter = 2;
pub const RESTRIDE_FILTER_AREA: RestrideFilter = 3;

pub type RestrideAlign = u32;
pub const RESTRIDE_ALIGN_CENTERS: RestrideAlign = 0;
pub const RESTRIDE_ALIGN_CORNERS: RestrideAlign = 1;
pub const RESTRIDE_ALIGN_ORIGIN: RestrideAlign = 2;

#[repr(C)]
pub struct RestrideResizeOptions {
    struct_size: usize,
    filter: RestrideFilter,
    align: RestrideAlign,
    antialias: u32,
    /// The result's type. With 0, it is that of `x`.
    dtype: RestrideDType,
}

/// # Safety
/// The struct must be the caller's.
unsafe fn read_options(options: *const RestrideResizeOptions) -> Result<ResizeOptions> {
    // SAFETY: as the caller promises.
    let given = unsafe { raw::read_sized(options) }?;
    let filter = enums::choose(
        "filter",
        given.filter,
        &[Filter::Linear, Filter::Nearest, Filter::Cubic, Filter::Area],
    )?;
    let align =
        enums::choose("align", given.align, &[Align::Centers, Align::Corners, Align::Origin])?;
    let options = ResizeOptions::new().filter(filter).align(align).antialias(given.antialias != 0);
    Ok(if given.dtype == 0 { options } else { options.dtype(enums::dtype(given.dtype)?) })
}

fn two<T>(name: &str, list: Vec<T>) -> Result<[T; 2]> {
    list.try_into().map_err(|list: Vec<T>| {
        Failure::bad(format!("`{name}` has {} entries, but needs 2", list.len()))
    })
}

/// Scales one or two axes to `sizes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_resize(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axes: RestrideInts,
    sizes: RestrideInts,
    options: *const RestrideResizeOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options) }?;
        Ok(batch.resize(named.operand(x)?, axes.get()?, sizes.get()?.iter().copied(), options)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_resize_varying(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axes: RestrideInts,
    extents: RestrideValues,
    options: *const RestrideResizeOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options) }?;
        Ok(batch.resize(
            named.operand(x)?,
            axes.get()?,
            extents.map(|it| named.extent(it))?,
            options,
        )?)
    })
}

/// A linear resize of each box, along a new first axis. `boxes` is f32 `[count, 4]`: two low ends, then two high ones.
/// A sample outside `x` gives `value`. With a `dtype` of 0, the result has that of `x`.
#[unsafe(no_mangle)]
pub extern "C" fn restride_crop_resize(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    boxes: RestrideValue,
    axes: RestrideInts,
    sizes: RestrideInts,
    value: f32,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let (axes, sizes) = (two("axes", axes.convert()?)?, two::<i64>("sizes", sizes.convert()?)?);
        let options = CropOptions::new().value(value);
        let options = if dtype == 0 { options } else { options.dtype(enums::dtype(dtype)?) };
        Ok(batch.crop_resize(named.operand(x)?, named.operand(boxes)?, axes, sizes, options)?)
    })
}

/// Scales two axes to fit `sizes` in their own proportions, inside a border of `value`. See `restride_letterbox_fit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_letterbox(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axes: RestrideInts,
    sizes: RestrideInts,
    value: RestrideScalar,
    options: *const RestrideResizeOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let (axes, sizes) = (two("axes", axes.convert()?)?, two("sizes", sizes.convert()?)?);
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options) }?;
        Ok(batch.letterbox(named.operand(x)?, axes, sizes, value.get()?, options)?.0)
    })
}

/// Where a picture lies inside its border. A point of the result is `(point - offset) / scale` in the source.
#[repr(C)]
pub struct RestrideLetterbox {
    size: [usize; 2],
    offset: [usize; 2],
    scale: [f32; 2],
}

/// How `restride_letterbox` fits two lengths into two others.
#[unsafe(no_mangle)]
pub extern "C" fn restride_letterbox_fit(
    from: RestrideInts,
    to: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideLetterbox>>,
) -> RestrideStatus {
    give(out, || {
        let Letterbox { size, offset, scale, .. } =
            Letterbox::new(two("from", from.convert()?)?, two("to", to.convert()?)?);
        Ok(RestrideLetterbox { size, offset, scale })
    })
}
