//! What a conversion computes.

use super::Map;
use crate::types::BlockFormat;

/// What is done with an element, its scale and its shift. The shift is a bias or a zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Cast,
    Affine,
    ClampedAffine,
    Quantize,
    Dequantize,
    /// Two clamped affine maps, whose scale and shift apply to sRGB values.
    EncodeThenAffine,
    AffineThenDecode,
}

impl Arithmetic {
    pub fn clamps(self) -> bool {
        matches!(self, Self::ClampedAffine | Self::EncodeThenAffine | Self::AffineThenDecode)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    /// `numbers` stand in for a scale and a shift that are no tensors. Only a clamp has a use for `range`.
    Elementwise {
        arithmetic: Arithmetic,
        numbers: [f32; 2],
        range: [f32; 2],
    },
    Decode(BlockFormat),
    Encode(BlockFormat),
    /// The largest magnitude among each `length` elements, times `factor`.
    BlockScales {
        length: i64,
        factor: f32,
    },
    /// The elements, quantised by those scales.
    QuantizeBlocks {
        length: i64,
        factor: f32,
    },
}

impl Formula {
    pub const CAST: Self = Self::of(Arithmetic::Cast);

    pub const fn of(arithmetic: Arithmetic) -> Self {
        Self::Elementwise { arithmetic, numbers: [1.0, 0.0], range: [0.0; 2] }
    }

    /// How many consecutive elements of `x` a kernel reads from one address.
    pub fn read_together(self) -> i64 {
        match self {
            Self::Elementwise { .. } => 1,
            Self::Decode(format) => format.block_bytes() as i64,
            Self::Encode(format) => format.block_len() as i64,
            Self::BlockScales { length, .. } | Self::QuantizeBlocks { length, .. } => length,
        }
    }

    /// How many consecutive results it writes at one address.
    pub fn written_together(self) -> i64 {
        match self {
            Self::Encode(format) => format.block_bytes() as i64,
            Self::QuantizeBlocks { length, .. } => length,
            _ => 1,
        }
    }

    /// Whether its kernel works on whole blocks of `x`, and can give nothing else.
    pub fn reduces(self) -> bool {
        !matches!(self, Self::Elementwise { .. } | Self::Decode(_))
    }

    /// Whether its kernel can take `x` and the destination by address.
    pub fn can_take_addresses(self) -> bool {
        !self.reduces()
    }

    /// Whether it works in f32, from the value of `x` rather than its type.
    pub fn is_in_f32(self) -> bool {
        self != Self::CAST
    }

    /// Whether the fill values of `x` are the same after it.
    pub(super) fn keeps_fills_of(self, x: &Map) -> bool {
        (self == Self::CAST || matches!(self, Self::Decode(_)))
            && x.stages.iter().all(|own| own.fill == 0)
    }
}
