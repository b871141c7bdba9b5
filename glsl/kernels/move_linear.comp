#version 450
// Any map into a contiguous destination of whole chunks.
#include "common/kernel.glsl"
#include "common/fetch.glsl"

void main() {
    uint units = next_word();
    uint first_chunk = next_word();
    uint first_unit = invocation_index() * UNITS_PER_CHUNK;
    if (first_unit >= units) return;

    Chunk chunk = Chunk(uvec4(0), uvec4(0));
    for (uint round = 0; round < ROUNDS; round++) {
        uvec4 index = first_unit + 4 * round + LANE;
        fetch_round(index, lessThan(index, uvec4(units)), bvec4(true), chunk);
    }
    destination_chunks[first_chunk + invocation_index()] = chunk.bits;
}
