//! Element types.

use std::fmt;

use half::{bf16, f16};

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
}

impl DType {
    /// Every type, narrowest first.
    pub const ALL: &[Self] = {
        use DType::*;
        &[Bool, U8, I8, U16, I16, F16, BF16, U32, I32, F32, U64, I64, F64]
    };

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The name of the Rust type, such as `"f32"`.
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
        }
    }

    pub(crate) const fn bytes(self) -> i64 {
        self.size() as i64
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
    u32 => U32, i32 => I32, f32 => F32, u64 => U64, i64 => I64, f64 => F64
);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Stored for bool {
    fn copy_from_bytes(elements: &mut [Self], bytes: &[u8]) {
        elements.iter_mut().zip(bytes).for_each(|(element, &raw)| *element = raw != 0);
    }
}
