//! Texels as `glsl/common/texels.glsl` sees them.

use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use crate::types::{Adjustment, ChannelType, DType, Srgb, TexelConversion};
use glsl::Constant;
use glsl::texels::{
    CLAMPS, COMES_DECODED, DECODES, ENCODES, HAS_TEXELS, IS_BGRA, ROUNDS, SCALES,
    TENSOR_TYPE_SHIFT, TEXEL_SIZE_SHIFT,
};

/// A device puts the channels of an image in order, and decodes one with an sRGB format. A buffer has the bytes.
fn traits(own: &TexelConversion, is_image: bool, rounds: bool) -> Traits {
    let TexelConversion { format, adjustment, dtype } = own;
    let fields = i64::from(format.channel_type.bits())
        | i64::from(format.bytes().ilog2()) << TEXEL_SIZE_SHIFT
        | i64::from(dtype.bits()) << TENSOR_TYPE_SHIFT;
    Traits::NUMBER.with(HAS_TEXELS | fields).with_each([
        (IS_BGRA, format.is_bgra && !is_image),
        (COMES_DECODED, format.is_srgb && is_image),
        (DECODES, adjustment.curve == Some(Srgb::Decode)),
        (ENCODES, adjustment.curve == Some(Srgb::Encode)),
        (SCALES, adjustment.scales()),
        (CLAMPS, adjustment.range.is_some()),
        (ROUNDS, rounds),
    ])
}

/// With `is_rounded_later`, the kernel stores the values next, in the same type.
pub fn read_traits(own: &TexelConversion, is_image: bool, is_rounded_later: bool) -> Traits {
    let holds_texels = matches!(
        (own.format.channel_type, own.dtype),
        (ChannelType::Unorm8, DType::U8 | DType::BF16)
            | (ChannelType::Unorm8 | ChannelType::Float11 | ChannelType::Float16, DType::F16)
    );
    let is_exact = own.dtype == DType::F32 || (holds_texels && own.adjustment == Adjustment::NONE);
    traits(own, is_image, !(is_exact || is_rounded_later))
}

pub fn written_traits(own: &TexelConversion, is_image: bool) -> Traits {
    traits(own, is_image, !own.is_copy())
}

/// What `next_texels` reads after the traits.
pub fn write_adjustment(words: &mut Parameters, adjustment: &Adjustment) {
    if adjustment.scales() {
        words.floats(adjustment.scale);
        words.floats(adjustment.bias);
    }
    adjustment.range.into_iter().for_each(|range| words.floats(range));
}
