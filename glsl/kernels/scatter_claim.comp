#version 450
// Records, in a zeroed table with a word for each key, one more than the last position that has that key.
#include "common/kernel.glsl"

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) buffer Winners { uint winners[]; };

void main() {
    uint position = invocation_index();
    if (position >= next_word()) return;
    uint key = entries[position].x;
    if (key != next_word()) atomicMax(winners[key], position + 1);
}
