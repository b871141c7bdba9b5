#version 450
// The first few entries of short rows of words. An invocation takes a row, and keeps its best so far in order.
// They lie in the quads whose least keys come first, so it ranks the quads, and then only those quads' elements.
#include "common/kernel.glsl"
#include "common/ranking.glsl"

EXPORT const uint KEPT = 8;
// Each turn of a loop is costly on lavapipe.
const uint QUADS_PER_TURN = 4;

layout(binding = 0) readonly buffer Quads { uvec4 quads[]; };

uint keys[KEPT], places[KEPT];

// `filled` entries are kept already. From the first that the new one displaces, all move down, so of equal keys the earlier stays ahead.
void insert(uint key, uint place, uint filled) {
    uint moving = key;
    [[unroll]] for (uint rank = 0; rank < KEPT; rank++) {
        uvec2 old = rank < filled ? uvec2(keys[rank], places[rank]) : NO_ENTRY;
        bool displaces = rank >= filled || key < old.x;
        keys[rank] = min(old.x, moving);
        moving = max(old.x, moving);
        places[rank] = displaces ? place : old.y;
        place = displaces ? old.y : place;
    }
}

uint least_key(uvec4 quad) {
    return min(min(key_of(quad.x), key_of(quad.y)), min(key_of(quad.z), key_of(quad.w)));
}

// The least of `chosen` from `start` on. Those below it wrap around, and lose.
uint first_from(uint chosen[KEPT], uint start) {
    uint least = ~0u;
    [[unroll]] for (uint rank = 0; rank < KEPT; rank++) least = min(least, chosen[rank] - start);
    return start + least;
}

// Inserts the elements of a row's quad `at`, and gives the quad after it.
uint insert_quad(uint first, uint at, uint filled) {
    uvec4 quad = quads[first + at];
    [[unroll]] for (uint lane = 0; lane < 4; lane++) insert(key_of(quad[lane]), 4 * at + lane, filled + lane);
    return at + 1;
}

void main() {
    next_ranking();
    uint row = invocation_index();
    if (row >= next_word()) return;
    uint first = (ranking.first_element + row * ranking.row_length) / 4, count = ranking.row_length / 4;

    uint chosen[KEPT];
    [[unroll]] for (uint at = 0; at < KEPT; at++) chosen[at] = at;
    if (count > KEPT) {
        [[unroll]] for (uint at = 0; at < KEPT; at++) insert(least_key(quads[first + at]), at, at);
        for (uint at = KEPT; at < count; at += QUADS_PER_TURN) {
            uvec4 loaded[QUADS_PER_TURN];
            [[unroll]] for (uint nth = 0; nth < QUADS_PER_TURN; nth++) loaded[nth] = quads[first + min(at + nth, count - 1)];
            [[unroll]] for (uint nth = 0; nth < QUADS_PER_TURN; nth++) {
                insert(at + nth < count ? least_key(loaded[nth]) : NO_ENTRY.x, at + nth, KEPT);
            }
        }
        chosen = places;
    }

    // In the row's order, which settles ties.
    uint next = 0;
    [[unroll]] for (uint filled = 0; filled < KEPT; filled += 4) next = insert_quad(first, first_from(chosen, next), filled);
    for (uint done = KEPT / 4; done < min(count, KEPT); done++) next = insert_quad(first, first_from(chosen, next), KEPT);
    [[unroll]] for (uint rank = 0; rank < KEPT; rank++) {
        if (rank < ranking.k) store_result(row, rank, places[rank]);
    }
}
