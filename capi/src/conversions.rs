//! The ops that convert values.

use std::mem::MaybeUninit;

use restride::{AffineOptions, Coefficient, Scales};

use crate::batch::{Named, RestrideBatch, RestrideValue, add, add_two};
use crate::enums::{self, RestrideBlockFormat, RestrideDType, RestrideSrgb};
use crate::raw::RestrideInts;
use crate::status::{RestrideStatus, Result, give};

/// A scale or a bias: an operand that broadcasts to `x`, or if that is 0, the number.
#[repr(C)]
pub struct RestrideCoefficient {
    tensor: RestrideValue,
    number: f64,
}

impl RestrideCoefficient {
    fn get<'a>(&self, named: &'a Named) -> Result<Coefficient<'a>> {
        Ok(if self.tensor == 0 { self.number.into() } else { named.operand(self.tensor)?.into() })
    }
}

/// The scales of a quantised tensor. `zero_point` may be 0, and `block` empty, for none.
#[repr(C)]
pub struct RestrideScales {
    scale: RestrideValue,
    zero_point: RestrideValue,
    block: RestrideInts,
}

impl RestrideScales {
    fn get<'a>(&self, named: &'a Named) -> Result<Scales<'a>> {
        let (mut scales, block) = (Scales::new(named.operand(self.scale)?), self.block.get()?);
        if self.zero_point != 0 {
            scales = scales.zero_point(named.operand(self.zero_point)?);
        }
        Ok(if block.is_empty() { scales } else { scales.block(block) })
    }
}

/// `x * scale + bias`, clamped to `min` and `max`. Give infinities for no clamp. sRGB is encoded before the
/// scale, or decoded after the bias.
#[unsafe(no_mangle)]
pub extern "C" fn restride_affine(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    scale: RestrideCoefficient,
    bias: RestrideCoefficient,
    min: f32,
    max: f32,
    srgb: RestrideSrgb,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        let options = AffineOptions::new().scale(scale.get(named)?).bias(bias.get(named)?);
        let options = enums::srgb(srgb)?.into_iter().fold(options, AffineOptions::srgb);
        Ok(batch
            .affine(named.operand(x)?, options.min(min).max(max).dtype(enums::dtype(dtype)?))?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_quantize(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    scales: RestrideScales,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.quantize(named.operand(x)?, scales.get(named)?, enums::dtype(dtype)?)?)
    })
}

/// `out` has room for two values: the result, and the scale of each `block` elements along the last axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_quantize_dynamic(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    block: i64,
    dtype: RestrideDType,
    out: *mut RestrideValue,
) -> RestrideStatus {
    // SAFETY: there are two results, for which `out` has room.
    unsafe {
        add_two(batch, out, |batch, named| {
            Ok(batch.quantize_dynamic(named.operand(x)?, block, enums::dtype(dtype)?)?)
        })
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_dequantize(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    scales: RestrideScales,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.dequantize(named.operand(x)?, scales.get(named)?, enums::dtype(dtype)?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_decode(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    format: RestrideBlockFormat,
    dtype: RestrideDType,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.decode(named.operand(x)?, enums::block_format(format)?, enums::dtype(dtype)?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_encode(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    format: RestrideBlockFormat,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| {
        Ok(batch.encode(named.operand(x)?, enums::block_format(format)?)?)
    })
}

/// The values in a block of a format.
#[unsafe(no_mangle)]
pub extern "C" fn restride_block_len(
    format: RestrideBlockFormat,
    out: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(out, || Ok(enums::block_format(format)?.block_len()))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_block_bytes(
    format: RestrideBlockFormat,
    out: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(out, || Ok(enums::block_format(format)?.block_bytes()))
}
