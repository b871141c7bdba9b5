//! Lengths that change from run to run.

use std::mem::MaybeUninit;

use restride::Extent;

use crate::batch::{RestrideBatch, RestrideValue, RestrideValues, add, add_many};
use crate::enums::{self, RestrideBounds};
use crate::status::{Failure, RestrideStatus};

/// Declares a length that each run chooses, from 0 to `bound`. It also serves as an extent.
#[unsafe(no_mangle)]
pub extern "C" fn restride_length(
    batch: Option<&mut RestrideBatch>,
    bound: usize,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| Ok(batch.length(bound)))
}

/// Lengths from 0 to `bound` that each run reads from an integer value, one for each of its `count` elements, of up to
/// 4,096. `out` has room for those. A value out of range is clamped, and with `RESTRIDE_BOUNDS_ERROR` also reported.
/// With `RESTRIDE_BOUNDS_SKIP` it counts as 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_device_lengths(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    count: usize,
    bound: usize,
    bounds: RestrideBounds,
    out: *mut RestrideValue,
) -> RestrideStatus {
    // SAFETY: the caller has room for `count`, and there are no more.
    unsafe {
        add_many(batch, out, |batch, named| {
            let x = named.operand(x)?;
            if out.is_null() || batch.shape(x)?.iter().product::<usize>() != count {
                return Err(Failure::bad(
                    "`out` is null, or `count` is not the number of elements",
                ));
            }
            Ok(batch.device_lengths(x, bound, enums::bounds(bounds)?)?)
        })
    }
}

/// Each run's values of some extents, as a u32 value. A kernel that reads this, rather than push constants, can follow a
/// length on the device, and is never recorded again for a new length.
#[unsafe(no_mangle)]
pub extern "C" fn restride_extents(
    batch: Option<&mut RestrideBatch>,
    extents: RestrideValues,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.extents(extents.map(|it| named.extent(it))?)?))
}

/// The length that is the sum of some extents in each run. A run does not set it, and is refused if it is
/// negative.
#[unsafe(no_mangle)]
pub extern "C" fn restride_sum_lengths(
    batch: Option<&mut RestrideBatch>,
    extents: RestrideValues,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.sum_lengths(extents.map(|term| named.extent(term))?)?))
}

/// The extent `ceil(length * numerator / denominator) * times + plus`.
#[unsafe(no_mangle)]
pub extern "C" fn restride_extent(
    batch: Option<&mut RestrideBatch>,
    length: RestrideValue,
    numerator: u32,
    denominator: u32,
    times: i64,
    plus: i64,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |_, named| {
        Ok(named.length(length)?.scaled(numerator, denominator).times(times).plus(plus))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_fixed_extent(
    batch: Option<&mut RestrideBatch>,
    extent: i64,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |_, _| Ok(Extent::from(extent)))
}

/// The leading part of an axis.
#[unsafe(no_mangle)]
pub extern "C" fn restride_shorten(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axis: i64,
    extent: RestrideValue,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.shorten(named.operand(x)?, axis, named.extent(extent)?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_reshape_varying(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    extents: RestrideValues,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.reshape_varying(named.operand(x)?, extents.map(|it| named.extent(it))?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_slice_at_varying(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    start: RestrideValue,
    extents: RestrideValues,
    bounds: RestrideBounds,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let size = extents.map(|it| named.extent(it))?;
        Ok(batch.slice_at_varying(
            named.operand(x)?,
            named.operand(start)?,
            size,
            enums::bounds(bounds)?,
        )?)
    })
}
