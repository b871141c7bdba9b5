#version 450
// Groups as many keys as one workgroup can sort. If there are more groups than that, each further workgroup sorts the keys
// again for its share of the offsets.
#include "common/kernel.glsl"
#include "common/grouping.glsl"

const bool HAS_PAYLOADS = false;
#include "common/bitonic.glsl"

// A word has a key's position in these bits, and its group above them.
EXPORT const uint POSITION_BITS = 12;
const uint MAX_KEYS = 1 << POSITION_BITS;

uvec2 sorted_entry(uint at) {
    return uvec2(sorted[at] >> POSITION_BITS, sorted[at] % MAX_KEYS);
}

void main() {
    next_grouping();
    uint thread = gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x, first = workgroup_index() * MAX_KEYS;
    for (uint at = thread; at < grouping.count; at += threads) sorted[at] = group_of(at) << POSITION_BITS | at;
    sort_runs(grouping.count, grouping.count);
    for (uint at = thread; at < (first == 0 ? grouping.count : 0); at += threads) store_position(at);
    for (uint at = first + thread; at < min(first + MAX_KEYS, grouping.groups + 1); at += threads) store_offset(at);
}
