#version 450
// Radix sort, second step: replaces each block of counts by its exclusive prefix sums, and writes
// the block's total to the next level.
#include "common/kernel.glsl"
#include "common/radix.glsl"
#include "common/scan.glsl"

layout(binding = 1) buffer Counts { uint counts[]; };

const uint PER_THREAD = SCAN_BLOCK / WORKGROUP_SIZE;

void main() {
    uint level_start = next_word();
    uint level_end = next_word();
    uint block_start = level_start + workgroup_index() * SCAN_BLOCK;
    if (block_start >= level_end) return;
    uint thread = gl_LocalInvocationID.x;
    uint first = block_start + thread * PER_THREAD;

    uint own[PER_THREAD];
    uint total = 0;
    [[unroll]] for (uint i = 0; i < PER_THREAD; i++) {
        own[i] = total;
        if (first + i < level_end) total += counts[first + i];
    }
    uint before = sum_before(total);
    [[unroll]] for (uint i = 0; i < PER_THREAD; i++) {
        if (first + i < level_end) counts[first + i] = before + own[i];
    }
    if (thread == WORKGROUP_SIZE - 1) counts[level_end + workgroup_index()] = before + total;
}
