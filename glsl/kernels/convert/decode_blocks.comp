#version 450
// Quantised blocks to floats. The map of `x` gives each lane its block, and another its position there.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "ops/any_cast.glsl"
#include "ops/decode.glsl"

layout(constant_id = 7) const MapForm POSITION_FORM = 0;
layout(constant_id = 8) const Traits POSITION_TRAITS = 0;
// Every block begins on a multiple of this many bytes: 1, 2 or 4.
layout(constant_id = 9) const uint ALIGNMENT = 1;

uint last_word;

// The loads of bytes that are not used compile away.
uvec2 load_bytes(uint address) {
    uvec3 at = min(address / 4 + uvec3(0, 1, 2), last_word);
    uvec3 words = uvec3(source_word(at.x), source_word(at.y), source_word(at.z));
    uint shift = address % 4 * 8;
    return words.xy >> shift | words.yz << 1 << (31 - shift);
}

uint load_number(uint address, uint bytes) {
    return ALIGNMENT >= bytes ? source_word(min(address / 4, last_word)) >> address % 4 * 8 : load_bytes(address).x;
}

uvec2 load_codes(uint address) {
    if (ALIGNMENT < 4 || QUADS == 0) return load_bytes(address);
    return uvec2(source_word(min(address / 4, last_word)), source_word(min(address / 4 + 1, last_word)));
}

void main() {
    Traits destination = next_traits(DESTINATION_TRAITS), source = next_traits(X_TRAITS);
    DType to = type_of(destination);
    uvec4 index = indices_of_lanes(destination);
    Lanes places = follow_destination(DESTINATION_FORM, destination, index);
    bvec4 written = places.pending;
    Lanes blocks = follow(X_FORM, source, index, written);
    Traits counted = next_traits(POSITION_TRAITS);
    uvec4 positions = follow(POSITION_FORM, counted, index, written).index * max(4 * QUADS, 1);
    last_word = next_word();

    Coded coded[4];
    [[unroll]] for (uint lane = 0; lane < min(QUADS + 4, 4); lane++) coded[lane] = read_codes(blocks.index[lane], positions[lane]);
    if (QUADS == 0) {
        vec4 values = vec4(decode(coded[0], 0).x, decode(coded[1], 0).x, decode(coded[2], 0).x, decode(coded[3], 0).x);
        store_each(places.index, or_fill(Elements(narrow_f32(values, to), uvec4(0)), blocks, to), written, to);
    }
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        uvec4 results = uvec4(0);
        [[unroll]] for (uint quad = 0; quad < QUADS; quad++) set_quad(results, quad, narrow_f32(decode(coded[lane], quad), to), to);
        if (written[lane]) store_group(places.index[lane], blocks.pending[lane] ? results : uvec4(blocks.fill_low[lane]), to);
    }
}
