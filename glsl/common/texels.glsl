// The texels of an image: their bits, their values, and what is done to a value between a texel and a tensor.
// `sample/texels.rs` makes their traits.

// The low bits of the traits.
EXPORT const ChannelType Unorm8 = 0;
EXPORT const ChannelType Unorm10 = 1;
EXPORT const ChannelType Unorm16 = 2;
EXPORT const ChannelType Unorm24 = 3;
EXPORT const ChannelType Float11 = 4;
EXPORT const ChannelType Float16 = 5;
EXPORT const ChannelType Float32 = 6;
// Without this, the operand is a tensor.
EXPORT const uint HAS_TEXELS = 1 << 3;
EXPORT const uint IS_BGRA = 1 << 4;
// The image has an sRGB format, so the device has decoded what is sampled from it.
EXPORT const uint COMES_DECODED = 1 << 5;
EXPORT const uint DECODES = 1 << 6;
EXPORT const uint ENCODES = 1 << 7;
EXPORT const uint SCALES = 1 << 8;
EXPORT const uint CLAMPS = 1 << 9;
// A value may lie between those that the tensor's type holds, or for a write, the texel.
EXPORT const uint ROUNDS = 1 << 11;
// Above those lie the logarithm of a texel's bytes, and the tensor's type.
EXPORT const uint TEXEL_SIZE_SHIFT = 12;
EXPORT const uint TENSOR_TYPE_SHIFT = 16;

const uint ALPHA = 3;

struct Texels {
    Traits traits;
    // By channel.
    vec4 scale;
    vec4 bias;
    vec2 range;
};

vec4 next_floats() {
    uvec2 first = next_pair();
    return uintBitsToFloat(uvec4(first, next_pair()));
}

Texels next_texels(Traits fixed_traits) {
    Texels own = Texels(next_traits(fixed_traits), vec4(1), vec4(0), vec2(0));
    if (has(own.traits, SCALES)) {
        own.scale = next_floats();
        own.bias = next_floats();
    }
    if (has(own.traits, CLAMPS)) own.range = uintBitsToFloat(next_pair());
    return own;
}

ChannelType channel_type(Traits traits) { return traits & (HAS_TEXELS - 1); }
uint texel_bytes(Traits traits) { return 1 << (traits >> TEXEL_SIZE_SHIFT & 7); }
bool is_unorm(ChannelType type) { return type < Float11; }
// What a tensor holds where a shader sees 1.
float full_scale(ChannelType type) { return type == Unorm8 ? 255 : 1; }

// The bits from one channel to the next.
uint pitch_of(ChannelType type) {
    return type == Unorm8 ? 8 : type == Unorm10 ? 10 : type == Float11 ? 11 : type == Unorm24 ? 24 : type == Float32 ? 32 : 16;
}

// The last channel of a packed format has what is left of the word.
uvec4 width_of(ChannelType type, uvec4 channel) {
    return min(uvec4(pitch_of(type)), 32 - channel * pitch_of(type) % 32);
}

uvec4 first_bit_of(Traits traits, uvec4 channel) {
    return (has(traits, IS_BGRA) ? channel ^ 2 * (~channel & 1) : channel) * pitch_of(channel_type(traits));
}

// A channel's value as a shader sees it. Bits above it are ignored.
vec4 value_of_bits(ChannelType type, uvec4 channel, uvec4 bits) {
    uvec4 width = width_of(type, channel), largest = uvec4(~0u) >> 32 - width;
    if (type == Float32) return uintBitsToFloat(bits);
    if (is_unorm(type)) return vec4(ivec4(bits & largest)) / vec4(ivec4(largest));
    return uintBitsToFloat(widen_f16(type == Float16 ? bits & largest : (bits & largest) << 15 - width));
}

// The bits that are nearest to a value on the tensor's scale. A format with no sign saturates, and takes a NaN for 0.
uvec4 bits_of_value(ChannelType type, uvec4 channel, vec4 value) {
    if (type == Float32) return floatBitsToUint(value);
    if (type == Float16) return narrow_to_f16(floatBitsToUint(value));
    uvec4 width = width_of(type, channel), bits = uvec4(max(floatBitsToInt(zero_if_nan(value)), 0));
    vec4 largest = vec4(ivec4((uvec4(1) << width) - 1));
    if (is_unorm(type)) return uvec4(roundEven(min(uintBitsToFloat(bits) * (type == Unorm8 ? vec4(1) : largest), largest)));
    // As `narrow_to_f16`, with fewer bits after the point.
    uvec4 fraction = width - 5, exponent = max(bits & F32_INFINITY, REBIAS + (1 << 23));
    uvec4 significand = uvec4(roundEven(uintBitsToFloat(bits - exponent + ((127 + fraction) << 23))));
    return min(significand + ((exponent - REBIAS - (1 << 23)) >> 23 - fraction), (uvec4(31) << fraction) - 1);
}

// For each lane, one of four vectors.
vec4 pick(mat4 by_channel, uvec4 channel) {
    bvec4 is_odd = notEqual(channel & 1, uvec4(0));
    vec4 low = mix(by_channel[0], by_channel[1], is_odd), high = mix(by_channel[2], by_channel[3], is_odd);
    return mix(low, high, greaterThan(channel, uvec4(1)));
}

vec4 pick(vec4 by_channel, uvec4 channel) {
    return pick(mat4(by_channel.xxxx, by_channel.yyyy, by_channel.zzzz, by_channel.wwww), channel);
}

vec4 apply_curve(Traits traits, uvec4 channel, vec4 value) {
    float scale = full_scale(channel_type(traits));
    vec4 curved = value;
    if (has(traits, DECODES)) curved = decode_srgb(value * (1 / scale)) * scale;
    if (has(traits, ENCODES)) curved = encode_srgb(value * (1 / scale)) * scale;
    return mix(curved, value, equal(channel, uvec4(ALPHA)));
}

vec4 scale_and_clamp(Texels texels, uvec4 channel, vec4 value) {
    // Two roundings on every device, never one fused operation.
    precise vec4 scaled = value * pick(texels.scale, channel) + pick(texels.bias, channel);
    if (has(texels.traits, SCALES)) value = scaled;
    return has(texels.traits, CLAMPS) ? clamp_numbers(value, texels.range) : value;
}

// From what a shader sees to what the tensor holds.
vec4 read_channel(Texels texels, uvec4 channel, vec4 value) {
    Traits traits = texels.traits;
    if (has(traits, COMES_DECODED) && has(traits, DECODES)) {
        value *= 255;
    } else {
        if (has(traits, COMES_DECODED)) value = mix(encode_srgb(value), value, equal(channel, uvec4(ALPHA)));
        value = apply_curve(traits, channel, channel_type(traits) == Unorm8 ? roundEven(value * 255) : value);
    }
    value = scale_and_clamp(texels, channel, value);
    return has(traits, ROUNDS) ? round_to(value, traits >> TENSOR_TYPE_SHIFT) : value;
}

// From what the tensor holds to the texel's value, on the tensor's scale.
vec4 write_channel(Texels texels, uvec4 channel, vec4 value) {
    return apply_curve(texels.traits, channel, scale_and_clamp(texels, channel, value));
}
