#version 450
// `replace`: lists the keys by position, dropping each that a later position also has.
// What remains is unique, so one plain move can write it.
#include "common/kernel.glsl"

// Entries are (key, position), either sorted or beside the table of `scatter_claim`.
layout(constant_id = 1) const bool SORTED = false;

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) writeonly buffer Keys { uint keys[]; };
layout(binding = 2) readonly buffer Winners { uint winners[]; };

void main() {
    uint at = invocation_index();
    uint count = next_word();
    uint dropped = next_word();
    if (at >= count) return;

    uvec2 entry = entries[at];
    bool wins = SORTED
        ? at + 1 == count || entries[at + 1].x != entry.x
        : entry.x != dropped && winners[entry.x] == at + 1;
    keys[entry.y] = wins ? entry.x : dropped;
}
