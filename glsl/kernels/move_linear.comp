#version 450
// Any map into a contiguous destination of whole chunks.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/fetch.glsl"

// Where a unit is a chunk, each of the four lanes moves one, a workgroup's width apart.
// They share the work of reading parameters, and four loads are in flight at once.
void move_four_chunks(uint units, uint first_chunk) {
    uvec4 index = (LANES * workgroup_index() + LANE) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    bvec4 exists = lessThan(index, uvec4(units));
    Lanes lanes = follow_map(index, exists);
    uvec4 chunks[4];
    [[unroll]] for (uint lane = 0; lane < 4; lane++) chunks[lane] = fetch_chunk(lanes, lane);
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (exists[lane]) destination_chunk(first_chunk + index[lane]) = chunks[lane];
    }
}

void main() {
    uint units = next_word();
    uint first_chunk = next_word();
    if (unit == 16) {
        move_four_chunks(units, first_chunk);
        return;
    }
    uint first_unit = invocation_index() * units_per_chunk();
    if (first_unit >= units) return;

    Chunk chunk = Chunk(uvec4(0), uvec4(0));
    for (uint iteration = 0; iteration < iterations(); iteration++) {
        uvec4 index = first_unit + 4 * iteration + LANE;
        fetch_units(index, lessThan(index, uvec4(units)), bvec4(true), chunk);
    }
    destination_chunk(first_chunk + invocation_index()) = chunk.bits;
}
