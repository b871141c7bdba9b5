#version 450
// Any map into any destination: runs of contiguous units, each at an address that one more stage
// gives. That stage may look up indices, which makes this the replacing scatter too.
#include "common/kernel.glsl"
#include "common/fetch.glsl"

layout(constant_id = 4) const uint DESTINATION_FORM = 0;

void main() {
    uint run = invocation_index();
    if (run >= next_word()) return;
    uint run_length = next_word();
    uint chunk_in_run = peel(run, next_extent());

    Lanes start = start_lanes(uvec4(run), bvec4(true));
    apply_stage(DESTINATION_FORM, OF_DESTINATION, start);
    if (!start.pending.x) return;

    // Chunks are aligned in memory, so the first may begin before the run does.
    uint first_unit = chunk_in_run * UNITS_PER_CHUNK - start.index.x % UNITS_PER_CHUNK;
    Chunk chunk = Chunk(uvec4(0), uvec4(0));
    for (uint round = 0; round < ROUNDS; round++) {
        uvec4 position = first_unit + 4 * round + LANE;
        bvec4 in_run = lessThan(position, uvec4(run_length));
        fetch_round(run * run_length + position, in_run, in_run, chunk);
    }
    store_masked(start.index.x / UNITS_PER_CHUNK + chunk_in_run, chunk, UNIT);
}
