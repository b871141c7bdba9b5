// Any map into any destination: runs of contiguous units, each at an address that one more stage
// gives. That stage may look up indices, which makes this the replacing scatter too.
#include "common/fetch.glsl"

layout(constant_id = 4) const Form DESTINATION_FORM = 0;

// Writes one chunk of one run. `run` counts the chunks of all runs.
void move_runs(uint run) {
    if (run >= next_word()) return;
    if (FIXED_UNIT == 0) unit = next_word();
    if (FIXED_CAST == ANY_CAST) cast_types = next_word();
    uint run_length = next_word();
    uint chunk_in_run = divmod(run, next_divisor());
    // x is the number of runs in one index tuple. y is the number of all runs if a later tuple may have
    // the same destination, and otherwise 0. Only the last such tuple writes, and the host keeps y small.
    uvec2 duplicates = looks_up(DESTINATION_FORM) ? next_pair() : uvec2(0);

    uint destination_stage = cursor;
    Lanes start = start_lanes(uvec4(run), bvec4(true));
    apply_stage(DESTINATION_FORM | ONE_LANE, OF_DESTINATION, start);
    uint source_map = cursor;
    bool is_last = true;
    for (uint later = run + duplicates.x; later < duplicates.y; later += 4 * duplicates.x) {
        cursor = destination_stage;
        uvec4 runs = later + LANE * duplicates.x;
        Lanes others = start_lanes(runs, lessThan(runs, uvec4(duplicates.y)));
        apply_stage(DESTINATION_FORM, OF_DESTINATION, others);
        is_last = is_last && !any(both(others.pending, equal(others.index, start.index.xxxx)));
    }
    cursor = source_map;
    if (!(start.pending.x && is_last)) return;

    // Chunks are aligned in memory, so the first may begin before the run does.
    uint first_unit = chunk_in_run * units_per_chunk() - place_in_chunk(start.index.x);
    Chunk chunk = Chunk(uvec4(0), uvec4(0));
    for (uint iteration = 0; iteration < iterations(); iteration++) {
        uvec4 position = first_unit + 4 * iteration + LANE;
        bvec4 in_run = lessThan(position, uvec4(run_length));
        fetch_units(run * run_length + position, in_run, in_run, chunk);
    }
    store_masked(chunk_of(start.index.x) + chunk_in_run, chunk, unit);
}
