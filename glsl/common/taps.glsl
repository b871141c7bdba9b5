// What a sampling kernel reads at one address: an element of a tensor, or a channel of a texel, for each lane.

// The texels that are read, if any.
layout(constant_id = 15) const Traits READ_TRAITS = 0;
// A source that is not strided is reached through a map of its own.
layout(constant_id = 10) const MapForm SOURCE_FORM = 0;
layout(constant_id = 12) const Traits SOURCE_TRAITS = 0;

// An invocation's channels lie in one texel. The first is given, and each next is one more, the same or one less.
EXPORT const uint SHARES_TEXEL = 1 << 12;
EXPORT const uint FIRST_CHANNEL_SHIFT = 13;
EXPORT const uint CHANNEL_STEP_SHIFT = 15;
// The taps are widened to f32. Otherwise they keep their bits.
EXPORT const uint COMPUTES = 1 << 17;

#ifdef SAMPLES_IMAGE
#extension GL_EXT_samplerless_texture_functions : require
layout(binding = 5) uniform texture2D source_image;
#endif

struct Source {
    Traits sampling;
    Traits data;
    Traits map;
    Texels texels;
    // An address in an image is a row, a column of this many bits, and a channel of two, counted from a corner.
    uint column_bits;
    ivec2 corner;
    // Where the parameters of its map begin.
    uint map_cursor;
};

// Its map must be the last of the parameters, since each tap reads that again.
Source next_source(Traits sampling, Traits data) {
    Source own;
    own.sampling = sampling;
    own.data = data;
    own.texels = next_texels(READ_TRAITS);
#ifdef SAMPLES_IMAGE
    own.column_bits = next_word();
    own.corner = ivec2(next_pair());
#endif
    own.map = next_traits(SOURCE_TRAITS);
    own.map_cursor = cursor;
    return own;
}

DType held_type(Source source) {
    return has(source.sampling, COMPUTES) ? F32 : type_of(source.data);
}

// `fetched` keeps the texels from one of an invocation's channels to the next.
Elements load_tap(Source source, uvec4 address, bvec4 pending, uint nth_channel, inout mat4 fetched) {
    Traits sampling = source.sampling;
    Lanes at = start_lanes(mix(uvec4(0), address, pending), pending);
    if (has(source.map, IS_TENSOR)) {
        cursor = source.map_cursor;
        at = follow(SOURCE_FORM, source.map, address, pending);
    }
    uint fixed_channel = (sampling >> FIRST_CHANNEL_SHIFT) + nth_channel * (sampling >> CHANNEL_STEP_SHIFT);
    uvec4 channel = (has(sampling, SHARES_TEXEL) ? uvec4(fixed_channel) : at.index) & 3, texel = at.index >> 2;

    Elements elements = Elements(uvec4(0), uvec4(0));
#ifdef SAMPLES_IMAGE
    if (nth_channel == 0 || !has(sampling, SHARES_TEXEL)) {
        ivec4 x = ivec4(texel & (1 << source.column_bits) - 1) + source.corner.x;
        ivec4 y = ivec4(texel >> source.column_bits) + source.corner.y;
        [[unroll]] for (uint lane = 0; lane < 4; lane++) fetched[lane] = texelFetch(source_image, ivec2(x[lane], y[lane]), 0);
    }
    elements.low = floatBitsToUint(read_channel(source.texels, channel, pick(transpose(fetched), channel)));
#else
    Traits texels = source.texels.traits;
    if (has(texels, HAS_TEXELS)) {
        uint bytes = texel_bytes(texels);
        uvec4 bit = (bytes < 4 ? texel * bytes % 4 * 8 : uvec4(0)) + first_bit_of(texels, channel);
        uvec4 bits = load_words(0, texel * bytes / 4 + bit / 32) >> bit % 32;
        elements.low = floatBitsToUint(read_channel(source.texels, channel, value_of_bits(channel_type(texels), channel, bits)));
    } else {
        elements = load_each(source.data, at.index);
        if (has(sampling, COMPUTES)) elements.low = floatBitsToUint(widen_to_f32(elements.low, type_of(source.data)));
    }
#endif
    return has(source.map, IS_TENSOR) ? or_fill(elements, at, held_type(source)) : elements;
}
