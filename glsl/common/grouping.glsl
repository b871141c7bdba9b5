// What the kernels of `group_by` and `compress` share.
#include "common/stage.glsl"

// The keys lie in the third binding.
layout(binding = 1) writeonly buffer Order { uint positions[]; };
layout(binding = 3) writeonly buffer Offsets { uint offsets[]; };

struct Grouping {
    uint count, groups, rule;
    // For a condition: those that hold are group 0, and only that group's end is stored. Otherwise 0.
    uint is_condition;
    uint first_key, first_position, first_offset;
} grouping;

void next_grouping() {
    uvec2 sizes = next_pair(), kind = next_pair(), firsts = next_pair();
    grouping = Grouping(sizes.x, sizes.y, kind.x, kind.y, firsts.x, firsts.y, next_word());
}

// A key out of range becomes one more group, which sorts last.
uint group_of(uint at) {
    Indices key = load_indices(RARE_INDICES | ONE_LANE, OF_SOURCE, grouping.rule, uvec4(grouping.first_key + at));
    if (grouping.is_condition != 0) return uint(key.low.x == 0);
    return key.high.x == 0 ? min(key.low.x, grouping.groups) : grouping.groups;
}

// The group and the position of a sorted entry. The kernel defines it.
uvec2 sorted_entry(uint at);

void store_position(uint at) {
    uvec2 entry = sorted_entry(at);
    positions[grouping.first_position + at] = entry.x < grouping.groups ? entry.y : ~0u;
}

// By bisection, in at most 31 steps.
void store_offset(uint at) {
    uint group = at + grouping.is_condition, low = 0, high = grouping.count;
    if (group > grouping.groups) return;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (sorted_entry(middle).x < group) low = middle + 1;
        else high = middle;
    }
    offsets[grouping.first_offset + at] = low;
}
