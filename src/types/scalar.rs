//! Pad and fill values, and their conversion to an element type.

use std::cmp::Ordering;
use std::fmt;

use half::{bf16, f16};

use super::{DType, Element, F8E4M3, F8E5M2, Fault, Result};

/// A pad or fill value. Make one with `into()` from a `bool`, or a number of any element type.
///
/// A float tensor takes the nearest value, or past its range infinity, or for an fp8 its largest. It takes a value of its own
/// type bit for bit. An integer or `bool` tensor refuses a value that it cannot hold exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar(Exact);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exact {
    Integer(i128),
    /// The original bits are kept because a conversion may change a NaN's payload.
    Float {
        value: f64,
        dtype: DType,
        bits: u64,
    },
}

impl Scalar {
    /// The value as one little-endian element of `dtype`.
    pub fn to_bytes(self, dtype: DType) -> Result<Vec<u8>, Fault> {
        Ok(self.pattern(dtype)?.to_le_bytes()[..dtype.size()].to_vec())
    }

    /// The value as an element of `dtype`, repeated to fill eight bytes.
    pub(crate) fn pattern(self, dtype: DType) -> Result<u64, Fault> {
        let bits = match (self.0, dtype) {
            (Exact::Float { dtype: own, bits, .. }, _) if own == dtype => Some(bits),
            (Exact::Float { value, .. }, DType::F64) => Some(value.to_bits()),
            (Exact::Integer(value), DType::F64) => Some((value as f64).to_bits()),
            (_, DType::F32) => Some(self.nearest_f32().0.to_bits().into()),
            (_, DType::F16) => Some(f16::from_f32(self.sticky_f32()).to_bits().into()),
            (_, DType::BF16) => Some(bf16::from_f32(self.sticky_f32()).to_bits().into()),
            (_, DType::F8E4M3) => Some(F8E4M3::from_f32(self.sticky_f32()).to_bits().into()),
            (_, DType::F8E5M2) => Some(F8E5M2::from_f32(self.sticky_f32()).to_bits().into()),
            _ => self.integer_bits(dtype),
        };
        let mask = u64::MAX >> (64 - 8 * dtype.size());
        let bits = bits.ok_or_else(|| Fault::ValueDoesNotFit { value: self.to_string(), dtype })?;
        Ok((bits & mask) * (u64::MAX / mask))
    }

    /// The inverse of `pattern`, for the types that any move can cast.
    pub(crate) fn from_pattern(pattern: u64, dtype: DType) -> Option<Self> {
        match dtype {
            DType::U8 => Some((pattern as u8).into()),
            DType::I8 => Some((pattern as i8).into()),
            DType::F16 => Some(f16::from_bits(pattern as u16).into()),
            DType::BF16 => Some(bf16::from_bits(pattern as u16).into()),
            DType::F32 => Some(f32::from_bits(pattern as u32).into()),
            _ => None,
        }
    }

    /// The same number as a pattern of a type that `wide` holds all values of, if it is one of those.
    pub(crate) fn narrowed(pattern: u64, wide: DType, narrow: DType) -> Option<u64> {
        if pattern == 0 || wide == narrow {
            return Some(pattern);
        }
        let narrowed = Self::from_pattern(pattern, wide)?.pattern(narrow).ok()?;
        (Self::from_pattern(narrowed, narrow)?.pattern(wide) == Ok(pattern)).then_some(narrowed)
    }

    /// The nearest f32, and how its magnitude compares with the exact one.
    fn nearest_f32(self) -> (f32, Option<Ordering>) {
        match self.0 {
            Exact::Integer(value) => {
                let nearest = value as f32;
                (nearest, (nearest.abs() as u128).partial_cmp(&value.unsigned_abs()))
            }
            Exact::Float { value, .. } => {
                let nearest = value as f32;
                (nearest, f64::from(nearest).abs().partial_cmp(&value.abs()))
            }
        }
    }

    /// Rounds to odd, so that rounding again to fewer bits gives what rounding once would.
    fn sticky_f32(self) -> f32 {
        match self.nearest_f32() {
            (nearest, Some(Ordering::Greater)) => f32::from_bits((nearest.to_bits() - 1) | 1),
            (nearest, Some(Ordering::Less)) => f32::from_bits(nearest.to_bits() | 1),
            (exact, _) => exact,
        }
    }

    fn integer_bits(self, dtype: DType) -> Option<u64> {
        let value = match self.0 {
            Exact::Integer(value) => value,
            Exact::Float { value, .. } => (value.fract() == 0.0).then_some(value as i128)?,
        };
        let count = 1i128 << (8 * dtype.size());
        let range = match dtype {
            DType::Bool => 0..2,
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => -count / 2..count / 2,
            _ => 0..count,
        };
        range.contains(&value).then_some(value as u64)
    }
}

impl Default for Scalar {
    fn default() -> Self {
        0.into()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Exact::Integer(value) => write!(f, "{value}"),
            Exact::Float { value, .. } => write!(f, "{value:?}"),
        }
    }
}

macro_rules! conversions {
    ($($integer:ty),*; $($float:ty),*) => {
        $(impl From<$integer> for Scalar {
            fn from(value: $integer) -> Self {
                Self(Exact::Integer(value.into()))
            }
        })*
        $(impl From<$float> for Scalar {
            fn from(value: $float) -> Self {
                let dtype = <$float as Element>::DTYPE;
                Self(Exact::Float { value: value.into(), dtype, bits: value.to_bits().into() })
            }
        })*
    };
}

conversions!(bool, u8, i8, u16, i16, u32, i32, u64, i64, i128; F8E4M3, F8E5M2, f16, bf16, f32, f64);

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(value: impl Into<Scalar>, dtype: DType) -> Option<u64> {
        value.into().pattern(dtype).ok()
    }

    #[test]
    fn integers_must_fit_exactly() {
        assert_eq!(pattern(114, DType::U8), Some(0x7272_7272_7272_7272));
        assert_eq!(pattern(-2.0, DType::I16), Some(0xfffe_fffe_fffe_fffe));
        assert_eq!(pattern((1i64 << 53) + 1, DType::I64), Some((1 << 53) + 1));
        assert_eq!(pattern(u64::MAX, DType::U64), Some(u64::MAX));
        for value in [256.0, -1.0, 0.5, f64::NAN, f64::INFINITY] {
            assert_eq!(pattern(value, DType::U8), None, "{value}");
        }
        assert_eq!(pattern(2, DType::Bool), None);
        assert_eq!(pattern(2f64.powi(63), DType::I64), None);
    }

    #[test]
    fn floats_round_once() {
        let bits = |value: f64| pattern(value, DType::F16).unwrap() as u16;
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(bits(tie), 0x3c00);
        assert_eq!(bits(tie + 2f64.powi(-50)), 0x3c01);
        assert_eq!(bits(65_519.999_999_9), 0x7bff);
        assert_eq!(bits(-1e300), 0xfc00);
        assert_eq!(bits(-1e-300), 0x8000);
        let above_tie = (1i64 << 60) + (1 << 52) + 1;
        assert_eq!(pattern(above_tie, DType::BF16).unwrap() as u16, 0x5d81);
    }

    #[test]
    fn a_value_of_the_same_type_keeps_its_bits() {
        assert_eq!(pattern(f32::from_bits(0x7fa0_0001), DType::F32), Some(0x7fa0_0001_7fa0_0001));
    }
}
