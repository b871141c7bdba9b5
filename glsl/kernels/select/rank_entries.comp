#version 450
// The two ends of a radix sort of rows: an entry for each element, or the results from each row's first k sorted entries.
#include "common/kernel.glsl"
#include "ops/reshape.glsl"
#include "common/ranking.glsl"

layout(constant_id = 1) const bool IS_SORTED = false;

layout(binding = 1) writeonly buffer NewEntries { uvec2 new_entries[]; };

void main() {
    next_ranking();
    uint row = invocation_index();
    if (row >= next_word()) return;
    uint at = divmod(row, next_divisor());
    if (IS_SORTED) store_result(row, at, entries[row * ranking.row_length + at].y);
    else new_entries[invocation_index()] = entry_of(row, at);
}
