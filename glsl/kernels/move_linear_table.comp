#version 450
// Many small moves into contiguous whole chunks, in one dispatch. The table is laid out as that of
// `move_table.comp`. An invocation reads its move's parameters once, and then moves several units, which
// are words or chunks.
#define TABLED
#define PRELOADED
#include "common/kernel.glsl"
#include "common/fetch.glsl"

EXPORT const uint CHUNKS_PER_WORKGROUP = 256;

void main() {
    if (workgroup_index() >= pushed[0]) return;
    preload(table[workgroup_index()]);
    uint start = (workgroup_index() - next_word()) * CHUNKS_PER_WORKGROUP;
    uint units = next_word();
    uint first_chunk = next_word();
    uint map_start = cursor;

    uint end = min((start + CHUNKS_PER_WORKGROUP) * units_per_chunk(), units);
    // Neighbouring invocations take neighbouring units, so that unaligned rows are read a line at a time.
    uint first = start * units_per_chunk() + gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x;
    for (; first < end; first += units_per_chunk() * threads) {
        cursor = map_start;
        Chunk chunk = Chunk(uvec4(0), uvec4(0));
        uvec4 index = first + LANE * threads;
        bvec4 exists = lessThan(index, uvec4(end));
        fetch_units(index, exists, bvec4(true), chunk);
        if (unit == 16) destination_chunks[first_chunk + first] = chunk.bits;
        [[unroll]] for (uint lane = 0; lane < LANES; lane++) {
            if (unit == 4 && exists[lane]) destination_words[4 * first_chunk + index[lane]] = chunk.bits[lane];
        }
    }
}
