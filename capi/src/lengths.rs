//! Lengths that change from run to run.

use std::mem::MaybeUninit;

use restride::Extent;

use crate::batch::{RestrideBatch, RestrideValue, RestrideValues, add};
use crate::enums::{self, RestrideBounds};
use crate::status::RestrideStatus;

/// Declares a length that each run chooses, from 0 to `bound`. It also serves as an extent.
#[unsafe(no_mangle)]
pub extern "C" fn restride_length(
    batch: Option<&mut RestrideBatch>,
    bound: usize,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| Ok(batch.length(bound)))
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
