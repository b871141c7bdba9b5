#version 450
// Dense pixels to another type and order of channels, with a scale and a bias for each channel.
#include "common/kernel.glsl"
#include "common/units.glsl"
#include "ops/cast.glsl"
#include "ops/reshape.glsl"

// Without this there is no float arithmetic, so every bit that the result can hold is kept.
layout(constant_id = 2) const bool SCALES = false;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };

const uint ALPHA = 3;

uvec4 next_four() {
    uvec2 first = next_pair();
    return uvec4(first, next_pair());
}

vec4 of_channel(uvec4 floats, uvec4 channel) {
    bvec4 is_odd = notEqual(channel & 1, uvec4(0));
    uvec4 low = mix(floats.xxxx, floats.yyyy, is_odd), high = mix(floats.zzzz, floats.wwww, is_odd);
    return uintBitsToFloat(mix(low, high, greaterThan(channel, uvec4(1))));
}

uvec4 swap_red_and_blue(uvec4 channel, uint swaps) {
    return channel ^ (2 * (swaps & ~channel));
}

// Rounds to nearest even. It clamps the bits, which keeps a NaN away from float arithmetic.
uvec4 narrow_to_u8(uvec4 f32) {
    uvec4 clamped = uvec4(clamp(ivec4(mix(f32, uvec4(0), is_nan(f32))), 0, floatBitsToInt(255.0)));
    return uvec4(roundEven(uintBitsToFloat(clamped)));
}

uvec4 narrow_pixels(uvec4 f32) {
    return cast_to() == U8 ? narrow_to_u8(f32) : narrow_elements(f32);
}

void main() {
    uint elements = next_word();
    uint first_chunk = next_word();
    uint source_start = next_word();
    uvec2 source_strides = next_pair();
    uint source_channels = next_word();
    bool channels_first = next_word() != 0;
    uvec2 is_bgra = next_pair();
    Divisor inner = next_divisor();
    uvec4 scale = next_four();
    uvec4 bias = next_four();
    uint first_element = invocation_index() * units_per_chunk();
    if (first_element >= elements) return;

    uvec4 chunk = uvec4(0);
    [[unroll]] for (uint iteration = 0; iteration < iterations(); iteration++) {
        uvec4 outer = min(first_element + 4 * iteration + LANE, elements - 1);
        uvec4 position = divmod(outer, inner);
        uvec4 pixel = channels_first ? position : outer;
        uvec4 channel = swap_red_and_blue(channels_first ? outer : position, is_bgra.y);
        bvec4 exists = lessThan(channel, uvec4(source_channels));
        uvec4 stored = swap_red_and_blue(mix(uvec4(0), channel, exists), is_bgra.x);

        uvec4 byte = (source_start + pixel * source_strides.x + stored * source_strides.y) * cast_from_bytes();
        uvec4 at = byte >> 2;
        uvec4 bits = uvec4(source_words[at.x], source_words[at.y], source_words[at.z], source_words[at.w]);
        bits >>= 8 * (byte & 3);
        if (SCALES) {
            // Two roundings on every device, never one fused operation.
            precise vec4 scaled = uintBitsToFloat(widen_elements(bits)) * of_channel(scale, channel) + of_channel(bias, channel);
            bits = narrow_pixels(floatBitsToUint(scaled));
        } else if (cast_from() != cast_to()) {
            bits = narrow_pixels(widen_elements(bits));
        }
        uint opaque = cast_to() == U8 ? 255 : 0x3c00;
        uvec4 missing = mix(uvec4(0), uvec4(opaque), equal(channel, uvec4(ALPHA)));
        chunk = append(chunk, mix(missing, bits, exists));
    }
    destination_chunks[first_chunk + invocation_index()] = chunk;
}
