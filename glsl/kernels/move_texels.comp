#version 450
// Any map into consecutive texels of a packed destination, with zero in the lanes past an odd edge.
#include "common/kernel.glsl"
#include "common/fetch.glsl"

// Whether a chunk may also hold bytes that this dispatch must not write.
layout(constant_id = 4) const bool MASKED = false;
// An invocation's chunks are a workgroup's width apart, and share the work of reading parameters.
layout(constant_id = 6) const uint CHUNKS_PER_INVOCATION = 1;
EXPORT const uint MAX_CHUNKS_PER_INVOCATION = 4;

void main() {
    uint lane_count = next_word();
    uint first_lane = next_word();
    uint rows = next_word();
    uint columns = next_word();
    Divisor texel_rows = next_divisor();
    Divisor texel_columns = next_divisor();

    uint lead = MASKED ? place_in_chunk(first_lane) : 0;
    uint chunk_count = chunk_of(lead + lane_count - 1) + 1;
    uint first = CHUNKS_PER_INVOCATION * workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (first >= chunk_count) return;

    Chunk chunks[MAX_CHUNKS_PER_INVOCATION];
    [[unroll]] for (uint own = 0; own < CHUNKS_PER_INVOCATION; own++) {
        chunks[own] = Chunk(uvec4(0), uvec4(0));
        for (uint iteration = 0; iteration < iterations(); iteration++) {
            uint lane = (first + own * gl_WorkGroupSize.x) * units_per_chunk() + 4 * iteration - lead;
            uint plane = lane / 4;
            uvec4 column = 2 * divmod(plane, texel_columns) + LANE_COLUMN;
            uvec4 row = 2 * divmod(plane, texel_rows) + LANE_ROW;
            // A chunk holds only one row of a texel of 8-byte elements.
            if (unit == 8) row += lane / 2 % 2;

            bvec4 written = bvec4(lane < lane_count);
            bvec4 exists = both(written, both(lessThan(row, uvec4(rows)), lessThan(column, uvec4(columns))));
            fetch_units((plane * rows + row) * columns + column, exists, written, chunks[own]);
        }
    }

    [[unroll]] for (uint own = 0; own < CHUNKS_PER_INVOCATION; own++) {
        uint at = first + own * gl_WorkGroupSize.x;
        if (MASKED) {
            store_masked(chunk_of(first_lane) + at, chunks[own], unit);
        } else if (at < chunk_count) {
            destination_chunks[chunk_of(first_lane) + at] = chunks[own].bits;
        }
    }
}
