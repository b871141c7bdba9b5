#version 450
// Radix sort, first step: how often each digit occurs in each tile.
#include "common/kernel.glsl"
#include "common/radix.glsl"

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) writeonly buffer Counts { uint counts[]; };

shared uint histogram[MAX_DIGITS];

void main() {
    Pass pass = next_pass();
    if (pass.end == 0) return;
    uint thread = gl_LocalInvocationID.x;

    for (uint digit = thread; digit < pass.digits; digit += WORKGROUP_SIZE) histogram[digit] = 0;
    barrier();
    for (uint at = pass.first + thread; at < pass.end; at += WORKGROUP_SIZE) {
        atomicAdd(histogram[digit_of(pass, entries[at].x)], 1);
    }
    barrier();
    for (uint digit = thread; digit < pass.digits; digit += WORKGROUP_SIZE) {
        counts[count_index(pass, digit, pass.tile)] = histogram[digit];
    }
}
