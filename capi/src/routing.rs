//! The ops that pick and order.

use std::mem::MaybeUninit;

use restride::{Batch, TriangleOptions};

use crate::batch::{Named, RestrideBatch, RestrideValue, add, add_two};
use crate::enums::{self, RestrideDType};
use crate::raw::{RestrideInts, RestrideScalar, read_sized};
use crate::status::RestrideStatus;

/// `x` where the bool `condition` holds, and elsewhere `y`, or if that is 0, `value`. The three broadcast together.
#[unsafe(no_mangle)]
pub extern "C" fn restride_where(
    batch: Option<&mut RestrideBatch>,
    condition: RestrideValue,
    x: RestrideValue,
    y: RestrideValue,
    value: RestrideScalar,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let (condition, x) = (named.operand(condition)?, named.operand(x)?);
        Ok(match y {
            0 => batch.select_or(condition, x, value.get()?),
            _ => batch.select(condition, x, named.operand(y)?),
        }?)
    })
}

/// Each element's coordinate along `axis`, as i32, u32, i64 or f32.
#[unsafe(no_mangle)]
pub extern "C" fn restride_iota(
    batch: Option<&mut RestrideBatch>,
    dtype: RestrideDType,
    shape: RestrideInts,
    axis: i64,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| {
        Ok(batch.iota(enums::dtype(dtype)?, shape.convert::<usize>()?, axis)?)
    })
}

#[repr(C)]
pub struct RestrideTriangleOptions {
    struct_size: usize,
    /// The last diagonal that is kept: 1 is the one above the main.
    diagonal: i64,
    /// Unless 0, an integer value of one element that takes the place of `diagonal`.
    diagonal_at: RestrideValue,
    /// Keeps what lies on and above the diagonal, rather than on and below.
    upper: u64,
    value: RestrideScalar,
}

/// A triangle of the last two axes, with a value elsewhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_triangle(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    options: *const RestrideTriangleOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let given = unsafe { read_sized(options) }?;
        let mut options = TriangleOptions::new()
            .diagonal(given.diagonal)
            .upper(given.upper != 0)
            .value(given.value.get()?);
        if given.diagonal_at != 0 {
            options = options.diagonal_at(named.operand(given.diagonal_at)?);
        }
        Ok(batch.triangle(named.operand(x)?, options)?)
    })
}

/// Running sums of i32, u32 or i64, which wrap. If `exclusive`, each leaves out its own element.
#[unsafe(no_mangle)]
pub extern "C" fn restride_cumsum(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axis: i64,
    exclusive: u32,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let x = named.operand(x)?;
        Ok(if exclusive == 0 { batch.cumsum(x, axis) } else { batch.cumsum_exclusive(x, axis) }?)
    })
}

/// The `k` largest along an axis, or the `smallest`, in order. `out` has room for two: the values, and their i32 indices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_top_k(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    k: i64,
    axis: i64,
    smallest: u32,
    out: *mut RestrideValue,
) -> RestrideStatus {
    let pick = |batch: &mut Batch, named: &Named| {
        let x = named.operand(x)?;
        Ok(if smallest == 0 { batch.top_k(x, k, axis) } else { batch.bottom_k(x, k, axis) }?)
    };
    // SAFETY: the room is the caller's.
    unsafe { add_two(batch, out, pick) }
}

/// The slices along an axis for which the bool `condition` holds, followed by `value`. `out` has room for two: that, and the
/// i32 count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_compress(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    condition: RestrideValue,
    axis: i64,
    value: RestrideScalar,
    out: *mut RestrideValue,
) -> RestrideStatus {
    let keep = |batch: &mut Batch, named: &Named| {
        Ok(batch.compress(named.operand(x)?, named.operand(condition)?, axis, value.get()?)?)
    };
    // SAFETY: the room is the caller's.
    unsafe { add_two(batch, out, keep) }
}

/// Sorts the positions of integer keys by those. `out` has room for two: the order, which ends in a -1 for each key out of
/// range, and the `groups + 1` offsets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_group_by(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    groups: i64,
    out: *mut RestrideValue,
) -> RestrideStatus {
    // SAFETY: the room is the caller's.
    unsafe { add_two(batch, out, |batch, named| Ok(batch.group_by(named.operand(x)?, groups)?)) }
}

/// For each packed position up to the extent `total`, its sequence and its place there, or two -1.
#[unsafe(no_mangle)]
pub extern "C" fn restride_ragged_indices(
    batch: Option<&mut RestrideBatch>,
    offsets: RestrideValue,
    total: RestrideValue,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.ragged_indices(named.operand(offsets)?, named.extent(total)?)?)
    })
}
