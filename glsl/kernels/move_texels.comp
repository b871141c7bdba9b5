#version 450
// Any map into consecutive texels of a packed destination, with zero in the lanes past an odd edge.
#include "common/kernel.glsl"
#include "common/fetch.glsl"

// Whether part of a chunk may belong to someone else.
layout(constant_id = 4) const bool MASKED = false;

void main() {
    uint lane_count = next_word();
    uint first_lane = next_word();
    uint rows = next_word();
    uint columns = next_word();
    Extent texel_rows = next_extent();
    Extent texel_columns = next_extent();

    uint lead = MASKED ? first_lane % UNITS_PER_CHUNK : 0;
    if (invocation_index() * UNITS_PER_CHUNK >= lead + lane_count) return;

    Chunk chunk = Chunk(uvec4(0), uvec4(0));
    for (uint round = 0; round < ROUNDS; round++) {
        uint lane = invocation_index() * UNITS_PER_CHUNK + 4 * round - lead;
        uint plane = lane / 4;
        uvec4 column = 2 * peel(plane, texel_columns) + LANE_COLUMN;
        uvec4 row = 2 * peel(plane, texel_rows) + LANE_ROW;
        // A chunk holds only one row of a texel of 8-byte elements.
        if (UNIT == 8) row += lane / 2 % 2;

        bvec4 written = bvec4(lane < lane_count);
        bvec4 exists = both(written, both(lessThan(row, uvec4(rows)), lessThan(column, uvec4(columns))));
        fetch_round((plane * rows + row) * columns + column, exists, written, chunk);
    }

    uint at = first_lane / UNITS_PER_CHUNK + invocation_index();
    if (MASKED) {
        store_masked(at, chunk, UNIT);
    } else {
        destination_chunks[at] = chunk.bits;
    }
}
