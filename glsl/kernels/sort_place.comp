#version 450
// Radix sort, last step: moves each entry to its place, keeping equal digits in order.
#include "common/kernel.glsl"
#include "common/radix.glsl"
#include "common/scan.glsl"

layout(binding = 0) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 1) writeonly buffer Sorted { uvec2 sorted[]; };
layout(binding = 2) readonly buffer Counts { uint counts[]; };

const uint SET_WORDS = WORKGROUP_SIZE / 32;

shared uint next_place[MAX_DIGITS];
// For each digit, the set of threads that hold it in this iteration. It ranks them without subgroup
// operations, which Vulkan 1.1 does not guarantee.
shared uint holders[MAX_DIGITS * SET_WORDS];

// The sum of all counts before `index`, from every level of the scan.
uint scanned(uint index, uint level_length) {
    uint sum = 0;
    for (uint level_start = 0; level_length > 1; index /= SCAN_BLOCK) {
        sum += counts[level_start + index];
        level_start += level_length;
        level_length = (level_length + SCAN_BLOCK - 1) / SCAN_BLOCK;
    }
    return sum;
}

// Sets the next place of each digit from the counts themselves.
void place_by_counts(Pass pass) {
    uint each = max(pass.digits / WORKGROUP_SIZE, 1), first = gl_LocalInvocationID.x * each, total = 0;
    uint end = min(first + each, pass.digits);
    for (uint digit = first; digit < end; digit++) {
        uint place = total;
        for (uint tile = 0; tile < pass.tiles; tile++) {
            uint count = counts[count_index(pass, digit, tile)];
            total += count;
            place += tile < workgroup_index() ? count : 0;
        }
        next_place[digit] = place;
    }
    uint before = sum_before(total);
    for (uint digit = first; digit < end; digit++) next_place[digit] += before;
}

void clear_holders(uint digit) {
    [[unroll]] for (uint word = 0; word < SET_WORDS; word++) holders[digit * SET_WORDS + word] = 0;
}

void main() {
    Pass pass = next_pass();
    if (workgroup_index() >= pass.tiles) return;
    uint thread = gl_LocalInvocationID.x;
    uint own_word = thread / 32;
    uint own_bit = 1u << (thread % 32);

    if (pass.has_few_tiles) place_by_counts(pass);
    for (uint digit = thread; digit < pass.digits; digit += WORKGROUP_SIZE) {
        uint index = count_index(pass, digit, workgroup_index());
        if (!pass.has_few_tiles) next_place[digit] = scanned(index, pass.digits * pass.tiles);
        clear_holders(digit);
    }

    uint end = min((workgroup_index() + 1) * TILE, pass.entries);
    for (uint round_start = workgroup_index() * TILE; round_start < end; round_start += WORKGROUP_SIZE) {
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
