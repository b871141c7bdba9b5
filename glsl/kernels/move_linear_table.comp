#version 450
// Many small moves into contiguous whole chunks, in one dispatch. The table is laid out as that of
// `move_table.comp`. An invocation reads its move's parameters once, and then moves several chunks.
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

    uint end = min(start + CHUNKS_PER_WORKGROUP, chunk_of(units - 1) + 1);
    for (uint at = start + gl_LocalInvocationID.x; at < end; at += gl_WorkGroupSize.x) {
        cursor = map_start;
        Chunk chunk = Chunk(uvec4(0), uvec4(0));
        uvec4 index = at * units_per_chunk() + LANE;
        fetch_units(index, lessThan(index, uvec4(units)), bvec4(true), chunk);
        destination_chunks[first_chunk + at] = chunk.bits;
    }
}
