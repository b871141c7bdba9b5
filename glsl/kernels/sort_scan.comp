#version 450
// Radix sort, second step: replaces each block of counts by its exclusive prefix sums, and writes
// the block's total to the next level.
#include "common/kernel.glsl"
#include "common/radix.glsl"

layout(binding = 1) buffer Counts { uint counts[]; };

const uint PER_MEMBER = SCAN_BLOCK / GROUP;
const uint TEAM = 16;

shared uint member_totals[GROUP];
shared uint team_totals[GROUP / TEAM];

void main() {
    uint level_start = next_word();
    uint level_end = next_word();
    uint block_start = level_start + workgroup_index() * SCAN_BLOCK;
    if (block_start >= level_end) return;
    uint member = gl_LocalInvocationID.x;
    uint first = block_start + member * PER_MEMBER;

    uint own[PER_MEMBER];
    uint total = 0;
    [[unroll]] for (uint i = 0; i < PER_MEMBER; i++) {
        own[i] = total;
        if (first + i < level_end) total += counts[first + i];
    }
    member_totals[member] = total;
    barrier();

    uint before = 0;
    for (uint other = member - member % TEAM; other < member; other++) before += member_totals[other];
    if (member % TEAM == TEAM - 1) team_totals[member / TEAM] = before + total;
    barrier();

    for (uint team = 0; team < member / TEAM; team++) before += team_totals[team];
    [[unroll]] for (uint i = 0; i < PER_MEMBER; i++) {
        if (first + i < level_end) counts[first + i] = before + own[i];
    }
    if (member == GROUP - 1) counts[level_end + workgroup_index()] = before + total;
}
