//! Element types.

use std::fmt;

use half::{bf16, f16};

use super::{F8E4M3, F8E5M2};

/// The type of a tensor's elements. Moving a value keeps its bits, whatever its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are named after the Rust types")]
pub enum DType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    F16,
    BF16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    /// OCP's 8-bit float with three bits of mantissa. It has no infinity, and reaches 448.
    F8E4M3,
    /// OCP's 8-bit float with two bits of mantissa. It reaches 57,344.
    F8E5M2,
}

impl DType {
    /// Every type, narrowest first.
    pub const ALL: &[Self] = {
        use DType::*;
        &[Bool, U8, I8, F8E4M3, F8E5M2, U16, I16, F16, BF16, U32, I32, F32, U64, I64, F64]
    };

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The name in a plan file: that of the Rust type, such as `"f32"`, or else `"f8_e4m3"` or `"f8_e5m2"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::I8 => "i8",
            Self::U16 => "u16",
            Self::I16 => "i16",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::U32 => "u32",
            Self::I32 => "i32",
            Self::F32 => "f32",
            Self::U64 => "u64",
            Self::I64 => "i64",
            Self::F64 => "f64",
            Self::F8E4M3 => "f8_e4m3",
            Self::F8E5M2 => "f8_e5m2",
        }
    }

    pub(crate) const fn bytes(self) -> i64 {
        self.size() as i64
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F8E4M3 | Self::F8E5M2 | Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub(crate) const fn is_integer(self) -> bool {
        !(self.is_float() || matches!(self, Self::Bool))
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A Rust type that tensors can hold: one for each [`DType`].
pub trait Element: bytemuck::NoUninit + sealed::Stored {
    /// The matching tensor type.
    const DTYPE: DType;
}

mod sealed {
    /// Device memory may hold any bits, and not all of them are a valid `bool`.
    pub trait Stored: bytemuck::Zeroable {
        /// `bytes` must have the length of `elements`.
        fn copy_from_bytes(elements: &mut [Self], bytes: &[u8]);
    }
}

macro_rules! numeric_elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Stored for $type {
            fn copy_from_bytes(elements: &mut [Self], bytes: &[u8]) {
                bytemuck::cast_slice_mut(elements).copy_from_slice(bytes);
            }
        }
    )*};
}

numeric_elements!(
    u8 => U8, i8 => I8, u16 => U16, i16 => I16, f16 => F16, bf16 => BF16,
    u32 => U32, i32 => I32, f32 => F32, u64 => U64, i64 => I64, f64 => F64, F8E4M3 => F8E4M3, F8E5M2 => F8E5M2
);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Stored for bool {
    fn copy_from_bytes(elements: &mut [Self], bytes: &[u8]) {
        elements.iter_mut().zip(bytes).for_each(|(element, &raw)| *element = raw != 0);
    }
}
