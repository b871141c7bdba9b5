#version 450
// Floats to quantised blocks, without shared memory. An invocation takes four blocks in turn, so that it usually owns
// every word that they touch.
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "ops/any_cast.glsl"
#include "common/divide.glsl"
#include "ops/encode.glsl"

void main() {
    uvec4 index = enter_box(4 * invocation_index() + LANE);
    Lanes places = follow_destination(DESTINATION_FORM, DESTINATION_TRAITS, index);
    bvec4 written = places.pending;
    Lanes x = follow(X_FORM, X_TRAITS, index, written);
    DType type = type_of(X_TRAITS);

    // The word in which the block before ended.
    uint open_at = 0, open_bits = 0, open_mask = 0;
    for (uint lane = 0; lane < GROUPS; lane++) {
        vec4 values[8];
        [[unroll]] for (uint quad = 0; quad < 8; quad++) {
            uvec4 elements = quad_of(load_group(X_TRAITS, x.pending[lane] ? x.index[lane] / 4 + quad : 0), 0, type);
            values[quad] = widen_to_f32(x.pending[lane] ? elements : uvec4(x.fill_low[lane] & bits_of(type)), type);
        }
        Block block = encode(values);
        block.body[BODY_WORDS] = 0;

        uint first = places.index[lane] / 4, lead = places.index[lane] % 4, before = 0;
        uint whole = written[lane] ? (lead + BLOCK_BYTES) / 4 : 0, rest = written[lane] ? (lead + BLOCK_BYTES) % 4 : 0;
        bool continues = written[lane] && open_at == first;
        uint start_bits = continues ? open_bits : 0, start_mask = ~0u << 8 * lead | (continues ? open_mask : 0);
        if (!continues && open_mask != 0) merge_word(open_at, open_bits, open_mask);
        [[unroll]] for (uint at = 0; at < BLOCK_WORDS; at++) {
            uint word = word_of(block, at), bits = word << 8 * lead | before >> 1 >> (31 - 8 * lead);
            if (at == 0) store_bits(first, bits | start_bits, written[lane] ? start_mask : 0);
            if (at > 0 && at < whole) destination_words[first + at] = bits;
            open_bits = at == whole ? bits : open_bits;
            before = word;
        }
        open_at = first + whole;
        open_mask = ~(~0u << 8 * rest);
        open_bits &= open_mask;
    }
    if (open_mask != 0) merge_word(open_at, open_bits, open_mask);
}
