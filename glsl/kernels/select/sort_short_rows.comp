#version 450
// The first k of each row, for rows that one workgroup can sort whole. It takes as many as fit.
#include "common/kernel.glsl"
#include "common/ranking.glsl"

const bool HAS_PAYLOADS = true;
#include "common/bitonic.glsl"

void main() {
    next_ranking();
    uint rows = next_word(), log_run = next_word(), last = (1 << log_run) - 1;
    uint each = MAX_PAIRS >> log_run, first_row = workgroup_index() * each;
    if (first_row >= rows) return;
    uint count = ((min(each, rows - first_row) - 1) << log_run) + ranking.row_length;
    for (uint at = gl_LocalInvocationID.x; at < count; at += gl_WorkGroupSize.x) {
        uvec2 entry = entry_of(first_row + (at >> log_run), min(at & last, ranking.row_length - 1));
        set_pair(at, mix(NO_ENTRY, entry, bvec2((at & last) < ranking.row_length)));
    }
    sort_runs(count, last + 1);
    for (uint at = gl_LocalInvocationID.x; at < count; at += gl_WorkGroupSize.x) {
        if ((at & last) < ranking.k) store_result(first_row + (at >> log_run), at & last, sorted_pair(at).y);
    }
}
