#version 450
// One tier of the tree that reduces a scatter's sorted entries. A workgroup takes a few columns of a stretch of
// entries, and an invocation walks one column of one block of those. A run of equal keys belongs to the block in
// which it begins, and later blocks hand it their part through shared memory.
//
// The first and the last run of a stretch may go on in its neighbours, so they are carried to the next tier. At
// the last tier, stretches are moved to begin with a run instead.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/operands.glsl"
#include "common/partials.glsl"

layout(constant_id = 4) const bool INTO_TOTALS = false;

layout(binding = 2) readonly buffer Entries { uvec2 entries[]; };
// Any weights follow the entries, one for each row of the updates.
layout(binding = 2) readonly buffer Weights { uint weights[]; };
// The next tier's entries, and from `first_carried_value` on its values.
layout(binding = 3) writeonly buffer CarryWords { uint carry_words[]; };
layout(binding = 3) writeonly buffer CarryPairs { uvec2 carry_pairs[]; };
layout(binding = 3) writeonly buffer CarryQuads { uvec4 carry_quads[]; };

const uint NO_KEY = ~0u;
// The key of the run that each invocation's block continues.
shared uint continued_keys[MAX_WORKGROUP_SIZE];

uint stretch, column, columns;
Reduce reduction;
bool include_base;
uint dropped, key_stride, destination_column;
uint first_carried_value;
// Those of the runs to carry.
uint first_key = NO_KEY, last_key = NO_KEY;

// `end` is 0 for the stretch's first run, and 1 for its last.
void carry(uint end, uint key, Partial run) {
    uint entry = 2 * stretch + end, at = first_carried_value + entry * columns + column;
    if (column == 0) carry_pairs[entry] = uvec2(key, run.operands);
    if (QUADS) {
        carry_quads[at] = run.value;
    } else if (DTYPE == I64) {
        carry_pairs[at] = run.value.xy;
    } else {
        carry_words[at] = run.value.x;
    }
}

void end_run(uint key, Partial run) {
    if (key == first_key || key == last_key) {
        carry(uint(key != first_key), key, run);
        // A stretch of one run still fills both of its entries.
        if (first_key == last_key) carry(1, key, NO_OPERANDS);
    } else if (run.operands != 0) {
        uint address = key * key_stride + destination_column;
        if (INTO_TOTALS) {
            add_to_totals(reduction, address, run);
        } else {
            finish(reduction, include_base, address, run);
        }
    }
}

// The first entry from `at` on that begins a run.
uint run_start_from(uint at, uint count) {
    uint key = at == 0 ? NO_KEY : entries[at - 1].x, high = at == 0 ? 0 : count;
    while (at < high) {
        uint middle = (at + high) / 2;
        bool continues = entries[middle].x == key;
        at = continues ? middle + 1 : at;
        high = continues ? high : middle;
    }
    return at;
}

void main() {
    stretch = workgroup_index();
    if (stretch >= next_word()) return;
    uint block = gl_LocalInvocationID.x;
    Divisor team = next_divisor();
    column = divmod(block, team) + team.size * divmod(stretch, next_divisor());
    columns = next_word();
    uint entry_count = next_word(), stretch_length = next_word();
    Divisor blocks = next_divisor();
    dropped = next_word();
    key_stride = next_word();
    reduction = next_word();
    include_base = next_word() != 0;
    // 0 at the last tier, which carries nothing.
    first_carried_value = next_word();
    bool is_sorted = next_word() != 0;
    uint first_row = WEIGHTED ? next_word() : 0;
    Divisor row_length = WEIGHTED ? next_divisor() : Divisor(1, 0);
    uint value_column = locate(column);
    destination_column = locate(column);

    uint start = stretch * stretch_length, stop = min(start + stretch_length, entry_count);
    if (first_carried_value != 0) {
        first_key = entries[start].x;
        last_key = entries[stop - 1].x;
    } else if (is_sorted) {
        start = run_start_from(start, entry_count);
        stop = run_start_from(stop, entry_count);
    }
    uint block_length = stop - start + blocks.size - 1;
    divmod(block_length, blocks);
    uint at = start + block * block_length, end = column < columns ? min(at + block_length, stop) : 0;

    uvec2 entry = entries[min(at, entry_count - 1)];
    uint before = entries[min(at - 1, entry_count - 1)].x;
    uint continued = at < end && block > 0 && before == entry.x ? before : NO_KEY;
    continued_keys[gl_LocalInvocationID.x] = continued;
    uint key = continued;
    Partial run = NO_OPERANDS;
    bool is_open = false;
    // Both loops exit only at the top. Lavapipe 22.3 loses what a lane loaded in the iteration that
    // it breaks out of, if other lanes go on.
    while (at < end) {
        key = entry.x;
        run = NO_OPERANDS;
        while (at < end && entry.x == key) {
            uint row = FIRST_TIER ? entry.y : at * columns;
            if (key != dropped) {
                uvec4 value = load_value(row + value_column);
                if (WEIGHTED) {
                    uint position = row - first_row;
                    divmod(position, row_length);
                    value = weigh(value, weights[2 * entry_count + position]);
                }
                run = combine(reduction, run, Partial(value, FIRST_TIER ? 1 : entry.y));
            }
            at++;
            entry = entries[min(at, end - 1)];
        }
        is_open = key != continued && at == end;
        if (key == continued) {
            share_partial(run);
        } else if (!is_open) {
            end_run(key, run);
        }
    }
    barrier();

    uint threads = gl_WorkGroupSize.x, next = gl_LocalInvocationID.x + team.size;
    bool goes_on = is_open && next < threads && continued_keys[min(next, threads - 1)] == key;
    while (goes_on) {
        run = combine(reduction, run, shared_partial(next));
        next += team.size;
        goes_on = next < threads && continued_keys[min(next, threads - 1)] == key;
    }
    if (is_open) end_run(key, run);
}
