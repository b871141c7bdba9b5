// How a sampling kernel stores its four pixels, as elements of a tensor or as texels.

// The channels of a pixel, which one invocation takes together.
layout(constant_id = 19) const uint CHANNELS = 1;
layout(constant_id = 20) const uint STORES = 0;
// Each element has an address of its own.
EXPORT const uint EACH = 0;
// The pixels are aligned neighbours in each channel's plane.
EXPORT const uint PLANES_OF_QUADS = 1;
// The pixels are aligned neighbours, each with its channels together.
EXPORT const uint INTERLEAVED_QUADS = 2;
// Each pixel is an aligned quad of channels.
EXPORT const uint QUADS_OF_CHANNELS = 3;
// Each pixel is a texel.
EXPORT const uint TEXELS = 4;

layout(constant_id = 21) const Traits WRITTEN_TRAITS = 0;
// No constant can give an image's format, so `interface/specialise.rs` puts this one in the declaration.
EXPORT const uint STORAGE_FORMAT_ID = 22;
layout(constant_id = 22) const uint STORAGE_FORMAT = 0;

#ifdef STORES_IMAGE
#ifdef SAMPLES_IMAGE
#define STORAGE_BINDING 6
#else
#define STORAGE_BINDING 5
#endif
// This format stands in because it declares the capability for all.
layout(binding = STORAGE_BINDING, rg16f) writeonly uniform image2D destination_image;
#endif

struct Destination {
    DType type;
    uint channel_stride;
    Texels texels;
    Divisor width;
    ivec2 corner;
};

Destination next_destination(Traits traits) {
    Destination own;
    own.type = type_of(traits);
    if (STORES == TEXELS) own.texels = next_texels(WRITTEN_TRAITS);
    if (STORES != TEXELS) own.channel_stride = next_word();
#ifdef STORES_IMAGE
    own.width = next_divisor();
    own.corner = ivec2(next_pair());
#endif
    return own;
}

// An integer type of a texel's size, or the largest.
DType word_type_of(Traits texels) {
    uint bytes = texel_bytes(texels);
    return bytes == 1 ? U8 : bytes == 2 ? U16 : bytes == 4 ? U32 : U64;
}

uvec4 indices_of_pixels(Destination destination) {
    if (STORES == PLANES_OF_QUADS || STORES == INTERLEAVED_QUADS) return 4 * invocation_index() + LANE;
#ifdef STORES_IMAGE
    return indices_of_lanes(U32);
#else
    return indices_of_lanes(STORES == TEXELS ? word_type_of(destination.texels.traits) : destination.type);
#endif
}

// Colours that the tensor lacks are 0, and a missing alpha is opaque.
vec4 channel_of_texels(Destination destination, Elements results[4], uint channel) {
    if (channel >= CHANNELS) return vec4(channel == ALPHA ? full_scale(channel_type(destination.texels.traits)) : 0);
    return write_channel(destination.texels, uvec4(channel), widen_to_f32(results[channel].low, destination.type));
}

// As it is no plain constant, the SPIR-V has the body of a loop over a texel's channels only once.
const uint TEXEL_CHANNELS = STORES == TEXELS ? 4 : 0;

#ifdef STORES_IMAGE
void store_pixels(Destination destination, uvec4 at, Elements results[4], bvec4 written) {
    ChannelType type = channel_type(destination.texels.traits);
    mat4 channels;
    [[unroll]] for (uint channel = 0; channel < TEXEL_CHANNELS; channel++) {
        vec4 value = channel_of_texels(destination, results, channel);
        // A device may round a store either way, so it gets values that the format holds.
        bool rounds = has(destination.texels.traits, ROUNDS) && channel < CHANNELS;
        channels[channel] = rounds
            ? value_of_bits(type, uvec4(channel), bits_of_value(type, uvec4(channel), value))
            : value * (1 / full_scale(type));
    }
    mat4 texels = transpose(channels);
    ivec4 x = ivec4(divmod(at, destination.width)) + destination.corner.x, y = ivec4(at) + destination.corner.y;
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (written[lane]) imageStore(destination_image, ivec2(x[lane], y[lane]), texels[lane]);
    }
}
#else
void store_texels(Destination destination, uvec4 at, Elements results[4], bvec4 written) {
    Traits traits = destination.texels.traits;
    uvec4 words[4] = {uvec4(0), uvec4(0), uvec4(0), uvec4(0)};
    [[unroll]] for (uint channel = 0; channel < TEXEL_CHANNELS; channel++) {
        uint bit = first_bit_of(traits, uvec4(channel)).x;
        uvec4 bits = bits_of_value(channel_type(traits), uvec4(channel), channel_of_texels(destination, results, channel));
        if (bit < 8 * texel_bytes(traits)) words[bit / 32] |= bits << bit % 32;
    }
    if (texel_bytes(traits) < 16) {
        store_each(at, Elements(words[0], words[1]), written, word_type_of(traits));
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (written[lane]) destination_chunks[at[lane]] = uvec4(words[0][lane], words[1][lane], words[2][lane], words[3][lane]);
    }
}

void store_pixels(Destination destination, uvec4 at, Elements results[4], bvec4 written) {
    if (STORES == TEXELS) store_texels(destination, at, results, written);
    [[unroll]] for (uint nth = 0; nth < (STORES == TEXELS ? 0 : CHANNELS); nth++) {
        if (STORES == EACH) {
            store_each(at + nth * destination.channel_stride, results[nth], written, destination.type);
            continue;
        }
        uvec4 quad = results[nth].low, words = uvec4(0);
        [[unroll]] for (uint lane = 0; lane < (STORES == PLANES_OF_QUADS ? 0 : 4); lane++) {
            uint element = 4 * nth + lane;
            quad[lane] = results[element % CHANNELS].low[element / CHANNELS];
        }
        set_quad(words, 0, quad, destination.type);
        uint first = STORES == QUADS_OF_CHANNELS ? at[nth] : at.x + nth * (STORES == PLANES_OF_QUADS ? destination.channel_stride : 4);
        if (written[nth]) store_group(first / 4, words, destination.type);
    }
}
#endif
