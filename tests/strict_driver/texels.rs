//! The formats of images, from Vulkan's definitions. The device tests use them as their reference too.

use restride::f16;
use restride::vk::Format;
use rspirv::spirv::ImageFormat;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unorm,
    Srgb,
    Float,
}

#[derive(Clone, Copy)]
pub struct Texel {
    pub format: Format,
    pub kind: Kind,
    pub bytes: usize,
    /// The first bit and the width of red, green, blue and alpha.
    pub channels: &'static [(u32, u32)],
    /// How a shader declares a storage image of it.
    pub declared: Option<ImageFormat>,
}

const fn texel(
    format: Format,
    kind: Kind,
    bytes: usize,
    channels: &'static [(u32, u32)],
    declared: Option<ImageFormat>,
) -> Texel {
    Texel { format, kind, bytes, channels, declared }
}

const RGBA8: &[(u32, u32)] = &[(0, 8), (8, 8), (16, 8), (24, 8)];
const BGRA8: &[(u32, u32)] = &[(16, 8), (8, 8), (0, 8), (24, 8)];
const RGBA16: &[(u32, u32)] = &[(0, 16), (16, 16), (32, 16), (48, 16)];

pub const COLOURS: [Texel; 15] = {
    use ImageFormat::*;
    use Kind::*;
    [
        texel(Format::R8_UNORM, Unorm, 1, &[(0, 8)], Some(R8)),
        texel(Format::R8G8_UNORM, Unorm, 2, &[(0, 8), (8, 8)], Some(Rg8)),
        texel(Format::R8G8B8A8_UNORM, Unorm, 4, RGBA8, Some(Rgba8)),
        texel(Format::R8G8B8A8_SRGB, Srgb, 4, RGBA8, None),
        texel(Format::B8G8R8A8_UNORM, Unorm, 4, BGRA8, None),
        texel(Format::B8G8R8A8_SRGB, Srgb, 4, BGRA8, None),
        texel(
            Format::A2B10G10R10_UNORM_PACK32,
            Unorm,
            4,
            &[(0, 10), (10, 10), (20, 10), (30, 2)],
            Some(Rgb10A2),
        ),
        texel(Format::R16G16B16A16_UNORM, Unorm, 8, RGBA16, Some(Rgba16)),
        texel(
            Format::B10G11R11_UFLOAT_PACK32,
            Float,
            4,
            &[(0, 11), (11, 11), (22, 10)],
            Some(R11fG11fB10f),
        ),
        texel(Format::R16_SFLOAT, Float, 2, &[(0, 16)], Some(R16f)),
        texel(Format::R16G16_SFLOAT, Float, 4, &[(0, 16), (16, 16)], Some(Rg16f)),
        texel(Format::R16G16B16A16_SFLOAT, Float, 8, RGBA16, Some(Rgba16f)),
        texel(Format::R32_SFLOAT, Float, 4, &[(0, 32)], Some(R32f)),
        texel(Format::R32G32_SFLOAT, Float, 8, &[(0, 32), (32, 32)], Some(Rg32f)),
        texel(
            Format::R32G32B32A32_SFLOAT,
            Float,
            16,
            &[(0, 32), (32, 32), (64, 32), (96, 32)],
            Some(Rgba32f),
        ),
    ]
};

/// Only their depth, as a copy lays it out.
pub const DEPTHS: [Texel; 5] = [
    texel(Format::D16_UNORM, Kind::Unorm, 2, &[(0, 16)], None),
    texel(Format::X8_D24_UNORM_PACK32, Kind::Unorm, 4, &[(0, 24)], None),
    texel(Format::D24_UNORM_S8_UINT, Kind::Unorm, 4, &[(0, 24)], None),
    texel(Format::D32_SFLOAT, Kind::Float, 4, &[(0, 32)], None),
    texel(Format::D32_SFLOAT_S8_UINT, Kind::Float, 4, &[(0, 32)], None),
];

pub fn decode_srgb(encoded: f64) -> f64 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

pub fn encode_srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

impl Texel {
    pub fn of(format: Format) -> Option<Self> {
        COLOURS.into_iter().chain(DEPTHS).find(|own| own.format == format)
    }

    /// The value of a channel's bits, with no curve.
    fn value(self, width: u32, code: u32) -> f64 {
        match (self.kind, width) {
            (Kind::Unorm | Kind::Srgb, _) => f64::from(code) / f64::from((1u32 << width) - 1),
            (Kind::Float, 32) => f32::from_bits(code).into(),
            (Kind::Float, 16) => f16::from_bits(code as u16).into(),
            (Kind::Float, _) => f16::from_bits((code << (15 - width)) as u16).into(),
        }
    }

    fn nearest(self, width: u32, value: f64) -> u32 {
        match (self.kind, width) {
            (Kind::Unorm | Kind::Srgb, _) => {
                (value.clamp(0.0, 1.0) * f64::from((1u32 << width) - 1)).round_ties_even() as u32
            }
            (Kind::Float, 32) => (value as f32).to_bits(),
            (Kind::Float, 16) => f16::from_f64(value).to_bits().into(),
            (Kind::Float, _) => {
                let finite = 0..31 << (width - 5);
                let distance =
                    |code: u32| ((self.value(width, code) - value.clamp(0.0, 1e5)).abs(), code % 2);
                finite.min_by(|&a, &b| distance(a).partial_cmp(&distance(b)).unwrap()).unwrap()
            }
        }
    }

    pub fn unpack(self, texel: &[u8]) -> Vec<f64> {
        let bits = texel.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        self.channels
            .iter()
            .map(|&(first, width)| {
                self.value(width, (bits >> first) as u32 & u32::MAX >> (32 - width))
            })
            .collect()
    }

    pub fn pack(self, values: &[f64]) -> Vec<u8> {
        let channels = self.channels.iter().zip(values);
        let bits = channels.fold(0, |bits, (&(first, width), &value)| {
            bits | u128::from(self.nearest(width, value)) << first
        });
        bits.to_le_bytes()[..self.bytes].to_vec()
    }

    /// What a shader fetches.
    pub fn sample(self, texel: &[u8]) -> [f32; 4] {
        let mut all = [0.0, 0.0, 0.0, 1.0];
        for (channel, value) in self.unpack(texel).into_iter().enumerate() {
            all[channel] =
                if self.kind == Kind::Srgb && channel < 3 { decode_srgb(value) } else { value }
                    as f32;
        }
        all
    }
}
