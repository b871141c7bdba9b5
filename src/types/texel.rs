//! Where and how texels are stored, and what is done to their values on the way to or from a tensor.

use super::DType;

/// A direction of the sRGB transfer curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Srgb {
    /// From sRGB to linear light.
    Decode,
    /// From linear light to sRGB.
    Encode,
}

/// `Unorm10` and `Float11` are packed into a word, whose last channel has the bits that are left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelType {
    Unorm8,
    Unorm10,
    Unorm16,
    Unorm24,
    Float11,
    Float16,
    Float32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    pub channel_type: ChannelType,
    pub channels: usize,
    pub is_bgra: bool,
    pub is_srgb: bool,
}

impl TexelFormat {
    pub fn bytes(self) -> usize {
        match self.channel_type {
            ChannelType::Unorm8 => self.channels,
            ChannelType::Unorm16 | ChannelType::Float16 => 2 * self.channels,
            ChannelType::Float32 => 4 * self.channels,
            ChannelType::Unorm10 | ChannelType::Unorm24 | ChannelType::Float11 => 4,
        }
    }

    /// The type of the tensor that its texels are, byte for byte, if there is one.
    pub fn element(self) -> Option<DType> {
        match self.channel_type {
            ChannelType::Unorm8 if !self.is_bgra => Some(DType::U8),
            ChannelType::Float16 => Some(DType::F16),
            ChannelType::Float32 => Some(DType::F32),
            _ => None,
        }
    }

    /// The `ImageFormat` by which SPIR-V declares a storage image of it, if there is one.
    pub fn storage_format(self) -> Option<u32> {
        Some(match (self.channel_type, self.channels) {
            _ if self.is_bgra || self.is_srgb => return None,
            (ChannelType::Float32, 4) => 1,
            (ChannelType::Float16, 4) => 2,
            (ChannelType::Float32, 1) => 3,
            (ChannelType::Unorm8, 4) => 4,
            (ChannelType::Float32, 2) => 6,
            (ChannelType::Float16, 2) => 7,
            (ChannelType::Float11, 3) => 8,
            (ChannelType::Float16, 1) => 9,
            (ChannelType::Unorm16, 4) => 10,
            (ChannelType::Unorm10, 4) => 11,
            (ChannelType::Unorm8, 2) => 13,
            (ChannelType::Unorm8, 1) => 15,
            _ => return None,
        })
    }
}

/// A read applies the curve first, and a write last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adjustment {
    pub curve: Option<Srgb>,
    pub scale: [f32; 4],
    pub bias: [f32; 4],
    pub range: Option<[f32; 2]>,
}

impl Adjustment {
    pub const NONE: Self = Self { curve: None, scale: [1.0; 4], bias: [0.0; 4], range: None };

    pub fn scales(&self) -> bool {
        (self.scale, self.bias) != (Self::NONE.scale, Self::NONE.bias)
    }
}

/// The way between an image's texels and the elements of a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TexelConversion {
    pub format: TexelFormat,
    pub adjustment: Adjustment,
    pub dtype: DType,
}

impl TexelConversion {
    /// Whether the texels and the tensor have the same bits.
    pub fn is_copy(&self) -> bool {
        self.adjustment == Adjustment::NONE && self.format.element() == Some(self.dtype)
    }
}

/// A rectangle of an image, by the image's number in its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageRectangle {
    pub image: usize,
    pub corner: [u32; 2],
    pub size: [u32; 2],
}

impl ImageRectangle {
    /// The bits that an address has for the column, so that a shader need not divide.
    pub fn column_bits(&self) -> u32 {
        self.size[0].next_power_of_two().ilog2()
    }
}
