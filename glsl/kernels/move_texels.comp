#version 450
// Any map into consecutive texels of a packed destination, with zero in the lanes past an odd edge.
#include "common/kernel.glsl"
#include "common/fetch.glsl"

// Whether a chunk may also hold bytes that this dispatch must not write.
layout(constant_id = 4) const bool MASKED = false;

void main() {
    uint lane_count = next_word();
    uint first_lane = next_word();
    uint rows = next_word();
    uint columns = next_word();
    Divisor texel_rows = next_divisor();
    Divisor texel_columns = next_divisor();

    uint lead = MASKED ? place_in_chunk(first_lane) : 0;
    if (invocation_index() * units_per_chunk() >= lead + lane_count) return;

    Chunk chunk = Chunk(uvec4(0), uvec4(0));
    for (uint iteration = 0; iteration < iterations(); iteration++) {
        uint lane = invocation_index() * units_per_chunk() + 4 * iteration - lead;
        uint plane = lane / 4;
        uvec4 column = 2 * divmod(plane, texel_columns) + LANE_COLUMN;
        uvec4 row = 2 * divmod(plane, texel_rows) + LANE_ROW;
        // A chunk holds only one row of a texel of 8-byte elements.
        if (unit == 8) row += lane / 2 % 2;

        bvec4 written = bvec4(lane < lane_count);
        bvec4 exists = both(written, both(lessThan(row, uvec4(rows)), lessThan(column, uvec4(columns))));
        fetch_units((plane * rows + row) * columns + column, exists, written, chunk);
    }

    uint at = chunk_of(first_lane) + invocation_index();
    if (MASKED) {
        store_masked(at, chunk, unit);
    } else {
        destination_chunks[at] = chunk.bits;
    }
}
