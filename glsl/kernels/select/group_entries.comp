#version 450
// The two ends of a radix sort of keys: an entry for each, or the order and the offsets from the sorted entries.
#include "common/kernel.glsl"
#include "common/grouping.glsl"

layout(constant_id = 1) const bool IS_SORTED = false;

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) writeonly buffer NewEntries { uvec2 new_entries[]; };

uvec2 sorted_entry(uint at) { return entries[at]; }

void main() {
    next_grouping();
    uint at = invocation_index();
    if (IS_SORTED) {
        if (at < grouping.count) store_position(at);
        store_offset(at);
    } else if (at < grouping.count) {
        new_entries[at] = uvec2(group_of(at), at);
    }
}
