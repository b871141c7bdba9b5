#version 450
// Radix sort, last step: moves each entry to its place, keeping equal digits in order.
#include "common/kernel.glsl"
#include "common/radix.glsl"
const bool IS_WIDE = false;
#include "common/scan.glsl"

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) writeonly buffer Sorted { uvec2 sorted[]; };
// Unless there are few tiles, they have been scanned.
layout(binding = 2) readonly buffer Counts { uint counts[]; };

const uint SET_WORDS = WORKGROUP_SIZE / 32;

shared uint next_place[MAX_DIGITS];
// For each digit, the set of threads that hold it in this iteration. It ranks them without subgroup
// operations, which Vulkan 1.1 does not guarantee.
shared uint holders[MAX_DIGITS * SET_WORDS];

// Sets the next place of each digit from the counts themselves.
void place_by_counts(Pass pass) {
    uint each = max(pass.digits / WORKGROUP_SIZE, 1), first = gl_LocalInvocationID.x * each, total = 0;
    uint end = min(first + each, pass.digits);
    for (uint digit = first; digit < end; digit++) {
        uint place = total;
        for (uint tile = 0; tile < pass.tiles; tile++) {
            uint count = counts[count_index(pass, digit, tile)];
            total += count;
            place += tile < pass.tile ? count : 0;
        }
        next_place[digit] = place;
    }
    uint before = pass.row * pass.row_length + sum_before(uvec2(total, 0)).x;
    for (uint digit = first; digit < end; digit++) next_place[digit] += before;
}

void clear_holders(uint digit) {
    [[unroll]] for (uint word = 0; word < SET_WORDS; word++) holders[digit * SET_WORDS + word] = 0;
}

void main() {
    Pass pass = next_pass();
    if (pass.end == 0) return;
    uint thread = gl_LocalInvocationID.x;
    uint own_word = thread / 32;
    uint own_bit = 1u << (thread % 32);

    if (pass.has_few_tiles) place_by_counts(pass);
    for (uint digit = thread; digit < pass.digits; digit += WORKGROUP_SIZE) {
        if (!pass.has_few_tiles) next_place[digit] = counts[count_index(pass, digit, pass.tile)];
        clear_holders(digit);
    }

    uint end = pass.end;
    for (uint round_start = pass.first; round_start < end; round_start += WORKGROUP_SIZE) {
        bool present = round_start + thread < end;
        uvec2 entry = entries[min(round_start + thread, end - 1)];
        uint digit = digit_of(pass, entry.x);
        barrier();
        if (present) atomicOr(holders[digit * SET_WORDS + own_word], own_bit);
        barrier();

        uint rank = 0, total = 0;
        [[unroll]] for (uint word = 0; word < SET_WORDS; word++) {
            uint set = holders[digit * SET_WORDS + word];
            total += bitCount(set);
            rank += bitCount(set & (word < own_word ? ~0u : word == own_word ? own_bit - 1 : 0));
        }
        uint place = next_place[digit];
        barrier();

        if (present) sorted[place + rank] = entry;
        if (present && rank == 0) {
            next_place[digit] = place + total;
            clear_holders(digit);
        }
    }
}
