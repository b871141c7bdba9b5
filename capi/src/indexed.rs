//! The ops that take indices, or a start on the device.

use std::mem::MaybeUninit;

use restride::{GatherOptions, ScatterOptions};

use crate::batch::{RestrideBatch, RestrideValue, add};
use crate::enums::{self, RestrideBounds, RestrideReduce};
use crate::raw::{RestrideInts, RestrideScalar, read_sized};
use crate::status::{RestrideStatus, Result};

#[repr(C)]
pub struct RestrideGatherOptions {
    struct_size: usize,
    batch_dims: i64,
    bounds: RestrideBounds,
    wrap_negative: u32,
}

impl RestrideGatherOptions {
    fn get(self) -> Result<GatherOptions> {
        let options =
            GatherOptions::new().batch_dims(self.batch_dims).bounds(enums::bounds(self.bounds)?);
        Ok(options.wrap_negative(self.wrap_negative != 0))
    }
}

/// A scatter sums unless `reduce` says otherwise.
#[repr(C)]
pub struct RestrideScatterOptions {
    struct_size: usize,
    batch_dims: i64,
    bounds: RestrideBounds,
    wrap_negative: u32,
    reduce: RestrideReduce,
    include_base: u32,
    unique: u32,
    unordered: u32,
}

impl RestrideScatterOptions {
    fn get(self) -> Result<ScatterOptions> {
        Ok(ScatterOptions::from(enums::reduce(self.reduce)?)
            .batch_dims(self.batch_dims)
            .bounds(enums::bounds(self.bounds)?)
            .wrap_negative(self.wrap_negative != 0)
            .include_base(self.include_base != 0)
            .unique(self.unique != 0)
            .unordered(self.unordered != 0))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_gather_nd(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    indices: RestrideValue,
    options: *const RestrideGatherOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.gather_nd_with(named.operand(x)?, named.operand(indices)?, options.get()?)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_gather(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    indices: RestrideValue,
    axis: i64,
    options: *const RestrideGatherOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.gather(named.operand(x)?, named.operand(indices)?, axis, options.get()?)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_gather_elements(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    indices: RestrideValue,
    axis: i64,
    options: *const RestrideGatherOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.gather_elements(
            named.operand(x)?,
            named.operand(indices)?,
            axis,
            options.get()?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_scatter_nd(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    indices: RestrideValue,
    updates: RestrideValue,
    options: *const RestrideScatterOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.scatter_nd(
            named.operand(x)?,
            named.operand(indices)?,
            named.operand(updates)?,
            options.get()?,
        )?)
    })
}

/// A scatter into a tensor that is `value` everywhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_scatter_nd_filled(
    batch: Option<&mut RestrideBatch>,
    shape: RestrideInts,
    value: RestrideScalar,
    indices: RestrideValue,
    updates: RestrideValue,
    options: *const RestrideScatterOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.scatter_nd_filled(
            shape.convert()?,
            value.get()?,
            named.operand(indices)?,
            named.operand(updates)?,
            options.get()?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_scatter(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    indices: RestrideValue,
    updates: RestrideValue,
    axis: i64,
    options: *const RestrideScatterOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.scatter(
            named.operand(x)?,
            named.operand(indices)?,
            named.operand(updates)?,
            axis,
            options.get()?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_scatter_elements(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    indices: RestrideValue,
    updates: RestrideValue,
    axis: i64,
    options: *const RestrideScatterOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.scatter_elements(
            named.operand(x)?,
            named.operand(indices)?,
            named.operand(updates)?,
            axis,
            options.get()?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_slice_at(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    start: RestrideValue,
    size: RestrideInts,
    bounds: RestrideBounds,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.slice_at(
            named.operand(x)?,
            named.operand(start)?,
            size.get()?,
            enums::bounds(bounds)?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_update_slice_at(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    updates: RestrideValue,
    start: RestrideValue,
    bounds: RestrideBounds,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.update_slice_at(
            named.operand(x)?,
            named.operand(updates)?,
            named.operand(start)?,
            enums::bounds(bounds)?,
        )?)
    })
}

/// `restride_update_slice_at` into every `step`th element along each axis. Missing steps are 1.
#[unsafe(no_mangle)]
pub extern "C" fn restride_update_strided_slice_at(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    updates: RestrideValue,
    start: RestrideValue,
    step: RestrideInts,
    bounds: RestrideBounds,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let (x, updates, start) =
            (named.operand(x)?, named.operand(updates)?, named.operand(start)?);
        Ok(batch.update_strided_slice_at(x, updates, start, step.get()?, enums::bounds(bounds)?)?)
    })
}
