#version 450
// Running sums along lines, or the total of each block of them. A workgroup takes one block of each of a few lines.
//
// Each thread sums quads of four positions. One scan over all those sums then serves every line: since sums wrap, a line
// can subtract what came before it.
#include "common/kernel.glsl"
#include "ops/reshape.glsl"

layout(constant_id = 1) const bool IS_WIDE = false;
// Whether each quad is an aligned chunk.
layout(constant_id = 2) const bool IS_ALIGNED = false;

EXPORT const uint WORKGROUP_SIZE = 128;
EXPORT const uint LOG_QUADS = 10;
const uint ROUNDS = (1 << LOG_QUADS) / WORKGROUP_SIZE;

#include "common/scan.glsl"

EXPORT const uint ONLY_TOTALS = 1;
EXPORT const uint EXCLUSIVE = 2;
// Each block starts from the sum of those before it.
EXPORT const uint HAS_CARRIES = 4;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 0) readonly buffer SourcePairs { uvec2 source_pairs[]; };
layout(binding = 0) readonly buffer SourceChunks { uvec4 source_chunks[]; };
layout(binding = 1) writeonly buffer DestinationWords { uint destination_words[]; };
layout(binding = 1) writeonly buffer DestinationPairs { uvec2 destination_pairs[]; };
layout(binding = 1) writeonly buffer DestinationChunks { uvec4 destination_chunks[]; };
layout(binding = 2) readonly buffer CarryWords { uint carry_words[]; };
layout(binding = 2) readonly buffer CarryPairs { uvec2 carry_pairs[]; };

// A gap after every 32 spreads a thread's run of sums over the banks.
shared uint sums[2][33 << (LOG_QUADS - 5)];
uint spaced(uint at) { return at + at / 32; }

uint log_quads, lines, length, first_line, block;
Divisor inner, blocks;

struct Quad {
    // Its place among the sums, in which each line's quads follow each other, and that of its line's first.
    uint order, line_order;
    // Its first element, how many it has, and the index of its block's total.
    uint first, count, total;
    bool ends_block;
};

Quad quad_of(uint round) {
    // Neighbouring threads take neighbouring addresses.
    uint slot = round * WORKGROUP_SIZE + gl_LocalInvocationID.x, log_lines = LOG_QUADS - log_quads;
    bool is_along = IS_ALIGNED || inner.size == 1;
    uint line = is_along ? slot >> log_quads : slot & ((1 << log_lines) - 1);
    uint quad = is_along ? slot & ((1 << log_quads) - 1) : slot >> log_lines;
    uint outer = first_line + line, column = IS_ALIGNED ? 0 : divmod(outer, inner), position = 4 * ((block << log_quads) + quad);
    bool exists = first_line + line < lines;
    return Quad(
        (line << log_quads) + quad,
        line << log_quads,
        (outer * length + position) * inner.size + column,
        exists ? uint(clamp(int(length - position), 0, 4)) : 0,
        (outer * blocks.size + block) * inner.size + column,
        exists && quad + 1 == 1 << log_quads);
}

// The running sums within a quad.
void load_quad(Quad quad, uint offset, out uvec2 running[4]) {
    uvec4 chunk = uvec4(0);
    if (IS_ALIGNED && quad.count > 0) chunk = source_chunks[(offset + quad.first) / 4];
    uvec2 sum = uvec2(0);
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        uint at = offset + quad.first + lane * inner.size;
        uvec2 own = uvec2(chunk[lane], 0);
        if (!IS_ALIGNED && lane < quad.count) own = IS_WIDE ? source_pairs[at] : uvec2(source_words[at], 0);
        running[lane] = sum = plus(sum, own);
    }
}

void store(uint at, uvec2 number) {
    if (IS_WIDE) destination_pairs[at] = number;
    else destination_words[at] = number.x;
}

void main() {
    first_line = workgroup_index();
    if (first_line >= next_word()) return;
    uint flags = next_word(), source_offset = next_word(), destination_offset = next_word(), carry_offset = next_word();
    log_quads = next_word();
    lines = next_word();
    length = next_word();
    inner = next_divisor();
    blocks = next_divisor();
    block = divmod(first_line, blocks);
    first_line <<= LOG_QUADS - log_quads;

    // Wide sums would take too many registers, so they are loaded twice.
    uvec2 kept[ROUNDS][4];
    [[unroll]] for (uint round = 0; round < ROUNDS; round++) {
        Quad quad = quad_of(round);
        load_quad(quad, source_offset, kept[round]);
        store_number(sums, spaced(quad.order), kept[round][3]);
    }
    barrier();
    uint first = gl_LocalInvocationID.x * ROUNDS;
    uvec2 before[ROUNDS], total = uvec2(0);
    [[unroll]] for (uint at = 0; at < ROUNDS; at++) {
        before[at] = total;
        total = plus(total, load_number(sums, spaced(first + at)));
    }
    total = sum_before(total);
    [[unroll]] for (uint at = 0; at < ROUNDS; at++) store_number(sums, spaced(first + at), plus(before[at], total));
    barrier();

    [[unroll]] for (uint round = 0; round < ROUNDS; round++) {
        Quad quad = quad_of(round);
        uvec2 running[4] = kept[round];
        if (IS_WIDE) load_quad(quad, source_offset, running);
        uvec2 start = plus(load_number(sums, spaced(quad.order)), plus(~load_number(sums, spaced(quad.line_order)), uvec2(1, 0)));
        if ((flags & ONLY_TOTALS) != 0) {
            if (quad.ends_block) store(destination_offset + quad.total, plus(start, running[3]));
        } else if (quad.count > 0) {
            uint carry = carry_offset + quad.total;
            if ((flags & HAS_CARRIES) != 0) start = plus(start, IS_WIDE ? carry_pairs[carry] : uvec2(carry_words[carry], 0));
            uvec4 chunk;
            [[unroll]] for (uint lane = 0; lane < 4; lane++) {
                uvec2 earlier = lane == 0 ? uvec2(0) : running[max(lane, 1) - 1];
                uvec2 sum = plus(start, mix(running[lane], earlier, bvec2((flags & EXCLUSIVE) != 0)));
                chunk[lane] = sum.x;
                if (!IS_ALIGNED && lane < quad.count) store(destination_offset + quad.first + lane * inner.size, sum);
            }
            if (IS_ALIGNED) destination_chunks[(destination_offset + quad.first) / 4] = chunk;
        }
    }
}
