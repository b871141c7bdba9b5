#version 450
// Floats to quantised blocks, a block for each invocation. Both the values and the blocks' bytes pass through shared
// memory, so that neighbouring invocations load and store neighbouring words.
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "ops/any_cast.glsl"
#include "common/divide.glsl"
#include "ops/encode.glsl"

// The workgroup's size.
EXPORT const uint BLOCKS = 64;
// Odd, so that the same word of each block lies in another bank.
const uint PITCH = 33;

shared uint staged[BLOCKS * PITCH];
// Of each block: first the address of its values, then of its bytes; and its first word.
shared uint addresses[BLOCKS];
shared uint heads[BLOCKS];

const uint NOWHERE = ~0u;
// Beside a byte's address: whether the block before ends there, and the one after begins at its end. A word that
// two such share belongs to the first.
const uint JOINS_PREVIOUS = 1u << 30;
const uint JOINS_NEXT = 1u << 31;

// Elements are staged as they are stored, so narrow ones take less of shared memory's bandwidth.
uint words_per_quad(DType type) { return QUADS == 0 ? 4 : bytes_of(type); }

void stage_values(Traits source) {
    DType type = type_of(source);
    [[unroll]] for (uint turn = 0; turn < 8; turn++) {
        uint slot = turn * BLOCKS + gl_LocalInvocationID.x, block = slot / 8, quad = slot % 8;
        bool exists = addresses[block] != NOWHERE;
        uint first = exists ? addresses[block] + 4 * quad : 0;
        uvec4 words = QUADS == 0 ? load_each(source, first + LANE * uint(exists)).low : load_group(source, first / 4);
        [[unroll]] for (uint word = 0; word < 4; word++) {
            if (word < words_per_quad(type)) staged[block * PITCH + quad * words_per_quad(type) + word] = words[word];
        }
    }
}

uvec4 staged_quad(uint quad, DType type) {
    uvec4 words = uvec4(0);
    [[unroll]] for (uint word = 0; word < 4; word++) {
        if (word < words_per_quad(type)) words[word] = staged[gl_LocalInvocationID.x * PITCH + quad * words_per_quad(type) + word];
    }
    return QUADS == 0 ? words : quad_of(words, 0, type);
}

// Lays a block's bytes, and the first of the next block, as they will lie within the destination's words.
void stage_bytes(Block block, uint next_head, uint address) {
    block.body[BODY_WORDS] = next_head;
    uint shift = address % 4 * 8, before = 0;
    [[unroll]] for (uint at = 0; at < BLOCK_WORDS; at++) {
        uint word = word_of(block, at);
        staged[gl_LocalInvocationID.x * (BLOCK_WORDS | 1) + at] = word << shift | before >> 1 >> (31 - shift);
        before = word;
    }
}

void store_bytes() {
    [[unroll]] for (uint turn = 0; turn < BLOCK_WORDS; turn++) {
        uint slot = turn * BLOCKS + gl_LocalInvocationID.x, block = slot / BLOCK_WORDS, at = slot % BLOCK_WORDS;
        uint address = addresses[block];
        // The word's first byte within the block, and how many of the block's lie from there on.
        int first = int(4 * at - address % 4), left = int(BLOCK_BYTES) - first;
        uint mask = first >= 0 ? ~0u : has(address, JOINS_PREVIOUS) ? 0 : ~0u << (8 * -first & 31);
        if (left < 4 && !has(address, JOINS_NEXT)) mask = ~(~0u << (8 * left & 31));
        if (left <= 0 || address == NOWHERE) mask = 0;
        store_bits(address % JOINS_PREVIOUS / 4 + at, staged[block * (BLOCK_WORDS | 1) + at], mask);
    }
}

void main() {
    Traits destination = next_traits(DESTINATION_TRAITS), source = next_traits(X_TRAITS);
    uint own = gl_LocalInvocationID.x;
    uvec4 index = enter_box(uvec4(invocation_index()));
    Lanes place = follow_destination(DESTINATION_FORM, destination, index);
    bvec4 written = place.pending;
    Lanes x = follow(X_FORM, source, index, written);
    addresses[own] = x.pending.x ? x.index.x : NOWHERE;
    barrier();
    stage_values(source);
    barrier();

    vec4 values[8];
    DType type = type_of(source);
    [[unroll]] for (uint quad = 0; quad < 8; quad++) {
        uvec4 elements = staged_quad(quad, type);
        values[quad] = widen_to_f32(x.pending.x ? elements : uvec4(x.fill_low.x & bits_of(type)), type);
    }
    Block block = encode(values);
    uint address = written.x ? place.index.x : NOWHERE;
    addresses[own] = address;
    heads[own] = word_of(block, 0);
    barrier();

    uint previous = addresses[max(own, 1) - 1], next = min(own + 1, BLOCKS - 1);
    uint joins = previous != NOWHERE && previous + BLOCK_BYTES == address ? JOINS_PREVIOUS : 0;
    if (addresses[next] == address + BLOCK_BYTES) joins |= JOINS_NEXT;
    stage_bytes(block, heads[next], address);
    barrier();
    addresses[own] = address | joins;
    barrier();
    store_bytes();
}
