#version 450
// The first few entries of short rows of words. An invocation takes a row, and keeps its best so far in order.
#include "common/kernel.glsl"
#include "common/ranking.glsl"

EXPORT const uint KEPT = 8;

layout(binding = 0) readonly buffer Quads { uvec4 quads[]; };

uint keys[KEPT], places[KEPT];

// `filled` entries are kept already. From the first that the new one displaces, all move down.
void insert(uint bits, uint place, uint filled) {
    uint key = key_of(bits), moving = key;
    [[unroll]] for (uint rank = 0; rank < KEPT; rank++) {
        uvec2 old = rank < filled ? uvec2(keys[rank], places[rank]) : NO_ENTRY;
        bool displaces = rank >= filled || key < old.x;
        keys[rank] = min(old.x, moving);
        moving = max(old.x, moving);
        places[rank] = displaces ? place : old.y;
        place = displaces ? old.y : place;
    }
}

void main() {
    next_ranking();
    uint row = invocation_index();
    if (row >= next_word()) return;
    uint first = (ranking.first_element + row * ranking.row_length) / 4;
    [[unroll]] for (uint at = 0; at < KEPT; at++) insert(quads[first + at / 4][at % 4], at, at);
    for (uint at = KEPT; at < ranking.row_length; at += 4) {
        uvec4 quad = quads[first + at / 4];
        [[unroll]] for (uint lane = 0; lane < 4; lane++) insert(quad[lane], at + lane, KEPT);
    }
    [[unroll]] for (uint rank = 0; rank < KEPT; rank++) {
        if (rank < ranking.k) store_result(row, rank, places[rank]);
    }
}
