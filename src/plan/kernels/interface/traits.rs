//! How an operand of a conversion is stored and bound. `glsl/common/traits.glsl` lists the flags.

use super::glsl::Constant;
use super::glsl::traits::{ANY_TRAITS, IS_TENSOR, TYPE_BITS};
use crate::types::DType;

#[derive(Clone, Copy, Debug)]
pub struct Traits(i64);

impl Traits {
    /// An operand that is no tensor.
    pub const NUMBER: Self = Self(0);
    /// The kernel reads them as a parameter.
    pub const ANY: Self = Self(ANY_TRAITS);

    pub fn of(dtype: DType) -> Self {
        debug_assert!(i64::from(dtype.bits()) <= TYPE_BITS);
        Self(IS_TENSOR | i64::from(dtype.bits()))
    }

    pub fn with(self, flag: i64) -> Self {
        Self(self.0 | flag)
    }

    pub fn with_each<const N: usize>(self, flags: [(i64, bool); N]) -> Self {
        flags.into_iter().filter(|flag| flag.1).fold(self, |traits, flag| traits.with(flag.0))
    }
}

impl Constant for Traits {
    fn bits(self) -> u32 {
        self.0 as u32
    }
}
