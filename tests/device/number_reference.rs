//! Casts and the arithmetic of conversions, one element at a time, straight from their definitions.

use restride::DType;

use crate::host::{integer, truncate};

/// A float's bits of exponent and of mantissa.
fn fields(dtype: DType) -> Option<(i32, i32)> {
    match dtype {
        DType::F8E4M3 => Some((4, 3)),
        DType::F8E5M2 => Some((5, 2)),
        DType::F16 => Some((5, 10)),
        DType::BF16 => Some((8, 7)),
        DType::F32 => Some((8, 23)),
        DType::F64 => Some((11, 52)),
        _ => None,
    }
}

/// `None` unless the type is a float.
pub fn real(bits: u64, dtype: DType) -> Option<f64> {
    let (exponent_bits, mantissa_bits) = fields(dtype)?;
    let (all_ones, one) = ((1 << exponent_bits) - 1, 1 << mantissa_bits);
    let (exponent, mantissa) = ((bits / one) as i32 & all_ones, bits % one);
    let magnitude = match dtype {
        DType::F64 => f64::from_bits(bits).abs(),
        DType::F8E4M3 if bits & 0x7f == 0x7f => f64::NAN,
        _ if exponent == all_ones && dtype != DType::F8E4M3 => {
            if mantissa == 0 {
                f64::INFINITY
            } else {
                f64::NAN
            }
        }
        _ => {
            (mantissa + one * u64::from(exponent > 0)) as f64
                * 2f64.powi(exponent.max(1) - all_ones / 2 - mantissa_bits)
        }
    };
    Some(if bits >> (exponent_bits + mantissa_bits) == 0 { magnitude } else { -magnitude })
}

/// A float's bits, or an integer's toward zero. For a NaN it gives some NaN.
pub fn from_real(value: f64, dtype: DType) -> u64 {
    let Some((exponent_bits, mantissa_bits)) = fields(dtype) else {
        let top = 1 << (8 * dtype.size() - 1);
        let [least, most] =
            if integer(top, dtype) < 0 { [top, top - 1] } else { [0, top | (top - 1)] }
                .map(|own| integer(own, dtype));
        return if dtype == DType::Bool {
            (value != 0.0).into()
        } else {
            truncate((value as i128).clamp(least, most) as u64, dtype)
        };
    };
    let (least, sign) = (2 - (1 << (exponent_bits - 1)), 1 << (exponent_bits + mantissa_bits));
    let limit = match dtype {
        DType::F64 => return value.to_bits(),
        DType::F8E4M3 => 0x7e,
        DType::F8E5M2 => 0x7b,
        _ => sign - (1 << mantissa_bits),
    };
    let magnitude = value.abs().min(1e60);
    let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(least);
    let steps = (magnitude * 2f64.powi(mantissa_bits - exponent)).round_ties_even() as u64;
    let code = (steps + (((exponent - least) as u64) << mantissa_bits)).min(limit);
    if value.is_nan() { sign - 1 } else { code + sign * u64::from(value.is_sign_negative()) }
}

pub fn cast(bits: u64, from: DType, to: DType) -> u64 {
    if from == to {
        return bits;
    } else if let Some(value) = real(bits, from) {
        return from_real(value, to);
    }
    let whole = if from == DType::Bool { (bits != 0).into() } else { integer(bits, from) };
    match to {
        DType::Bool => (whole != 0).into(),
        DType::F64 => (whole as f64).to_bits(),
        _ if fields(to).is_none() => truncate(whole as u64, to),
        // Bits that an f64 would round away stay as one sticky bit, so there is only one rounding.
        _ if whole.abs() >= 1 << 53 => from_real(
            ((whole.abs() >> 12 | i128::from(whole % 4096 != 0)) * 4096 * whole.signum()) as f64,
            to,
        ),
        _ => from_real(whole as f64, to),
    }
}

pub fn to_f32(bits: u64, dtype: DType) -> f32 {
    f32::from_bits(cast(bits, dtype, DType::F32) as u32)
}

/// As `affine` ends, and with a zero point `quantize`.
pub fn rounded(value: f32, zero_point: f32, dtype: DType) -> u64 {
    let whole = if value.is_nan() { 0.0 } else { value.round_ties_even() } + zero_point;
    from_real(if fields(dtype).is_some() { value } else { whole }.into(), dtype)
}

pub fn quantize(x: f32, scale: f32, zero_point: f32, dtype: DType) -> u64 {
    rounded(x * if scale == 0.0 { 0.0 } else { 1.0 / scale }, zero_point, dtype)
}
