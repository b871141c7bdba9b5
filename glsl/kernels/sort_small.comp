#version 450
// Sorts a few entries stably by key in one dispatch: each counts those that belong before it.
#include "common/kernel.glsl"

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) writeonly buffer Sorted { uvec2 sorted[]; };

void main() {
    uint at = invocation_index();
    uint count = next_word();
    if (at >= count) return;

    uvec2 entry = entries[at];
    uint rank = 0;
    for (uint other = 0; other < count; other++) {
        uint key = entries[other].x;
        rank += uint(key < entry.x || (key == entry.x && other < at));
    }
    sorted[rank] = entry;
}
