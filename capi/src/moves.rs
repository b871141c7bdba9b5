//! The ops that take no indices.

use std::mem::MaybeUninit;

use restride::{BlockOptions, Slide};

use crate::batch::{RestrideBatch, RestrideValue, RestrideValues, add, add_many};
use crate::enums::{self, RestrideBlockOrder, RestrideDType, RestrideLayout, RestridePadMode};
use crate::raw::{RestrideInts, RestrideScalar, read_sized};
use crate::status::{Failure, RestrideStatus, Result};

/// A start or an end of `restride_strided_slice` that is left to its default.
pub const RESTRIDE_DEFAULT: i64 = -0x7fff_ffff_ffff_ffff;

/// A size of -1, or a missing one, runs to the end.
#[unsafe(no_mangle)]
pub extern "C" fn restride_slice(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    start: RestrideInts,
    size: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.slice(named.operand(x)?, start.get()?, size.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_strided_slice(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    start: RestrideInts,
    end: RestrideInts,
    step: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let given = |ints: &[i64]| {
            ints.iter().map(|&at| (at != RESTRIDE_DEFAULT).then_some(at)).collect::<Vec<_>>()
        };
        Ok(batch.strided_slice(
            named.operand(x)?,
            &given(start.get()?),
            &given(end.get()?),
            step.get()?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_update_slice(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    updates: RestrideValue,
    start: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.update_slice(named.operand(x)?, named.operand(updates)?, start.get()?)?)
    })
}

/// `restride_update_slice` into every `step`th element along each axis. Missing steps are 1.
#[unsafe(no_mangle)]
pub extern "C" fn restride_update_strided_slice(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    updates: RestrideValue,
    start: RestrideInts,
    step: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let (x, updates) = (named.operand(x)?, named.operand(updates)?);
        Ok(batch.update_strided_slice(x, updates, start.get()?, step.get()?)?)
    })
}

fn pairs(paddings: &RestrideInts) -> Result<Vec<(i64, i64)>> {
    match paddings.get()?.as_chunks() {
        (pairs, []) => Ok(pairs.iter().map(|&[before, after]| (before, after)).collect()),
        _ => Err(Failure::bad("`paddings` needs two numbers for each axis")),
    }
}

/// `paddings` has the widths before and after the first axis, then the second, and so on.
#[unsafe(no_mangle)]
pub extern "C" fn restride_pad(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    paddings: RestrideInts,
    value: RestrideScalar,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.pad(named.operand(x)?, &pairs(&paddings)?, value.get()?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_pad_with(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    paddings: RestrideInts,
    mode: RestridePadMode,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.pad_with(named.operand(x)?, &pairs(&paddings)?, enums::pad_mode(mode)?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_reshape(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    shape: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.reshape(named.operand(x)?, shape.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_transpose(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    perm: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.transpose(named.operand(x)?, perm.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_tile(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    repeats: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.tile(named.operand(x)?, repeats.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_broadcast(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    shape: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.broadcast(named.operand(x)?, shape.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_reverse(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axes: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.reverse(named.operand(x)?, axes.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_roll(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    shifts: RestrideInts,
    axes: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.roll(named.operand(x)?, shifts.get()?, axes.get()?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_pack(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.pack(named.operand(x)?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_unpack(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.unpack(named.operand(x)?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_cast(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.cast(named.operand(x)?, enums::dtype(dtype)?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_bitcast(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.bitcast(named.operand(x)?, enums::dtype(dtype)?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_concat(
    batch: Option<&mut RestrideBatch>,
    xs: RestrideValues,
    axis: i64,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.concat(xs.map(|x| named.operand(x))?, axis)?))
}

/// `out` has room for a value for each size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_split(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axis: i64,
    sizes: RestrideInts,
    out: *mut RestrideValue,
) -> RestrideStatus {
    // SAFETY: there is a result for each size, for which `out` has room.
    unsafe {
        add_many(batch, out, |batch, named| {
            if out.is_null() && !sizes.get()?.is_empty() {
                return Err(Failure::bad("`out` is null"));
            }
            Ok(batch.split(named.operand(x)?, axis, sizes.get()?)?)
        })
    }
}

/// `steps` and `dilations` may be empty, for all ones.
#[unsafe(no_mangle)]
pub extern "C" fn restride_windows(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    axes: RestrideInts,
    sizes: RestrideInts,
    steps: RestrideInts,
    dilations: RestrideInts,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let (axes, sizes, steps, dilations) =
            (axes.get()?, sizes.get()?, steps.get()?, dilations.get()?);
        if sizes.len() != axes.len()
            || [steps, dilations].iter().any(|list| ![0, axes.len()].contains(&list.len()))
        {
            return Err(Failure::bad(
                "`sizes`, `steps` and `dilations` need an entry for each of `axes`",
            ));
        }
        let or_one = |list: &[i64], at: usize| list.get(at).copied().unwrap_or(1);
        let slide = |at| {
            Slide::new(axes[at], sizes[at]).step(or_one(steps, at)).dilation(or_one(dilations, at))
        };
        Ok(batch.windows(named.operand(x)?, &(0..axes.len()).map(slide).collect::<Vec<_>>())?)
    })
}

#[repr(C)]
pub struct RestrideBlockOptions {
    struct_size: usize,
    channels_last: u32,
    order: RestrideBlockOrder,
}

impl RestrideBlockOptions {
    fn get(self) -> Result<BlockOptions> {
        Ok(BlockOptions::new()
            .channels_last(self.channels_last != 0)
            .order(enums::block_order(self.order)?))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_depth_to_space(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    block: i64,
    options: *const RestrideBlockOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.depth_to_space(named.operand(x)?, block, options.get()?)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_space_to_depth(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    block: i64,
    options: *const RestrideBlockOptions,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { read_sized(options) }?;
        Ok(batch.space_to_depth(named.operand(x)?, block, options.get()?)?)
    })
}

/// A constant.
#[unsafe(no_mangle)]
pub extern "C" fn restride_full(
    batch: Option<&mut RestrideBatch>,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    value: RestrideScalar,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| {
        Ok(batch.full(
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
            value.get()?,
        )?)
    })
}
