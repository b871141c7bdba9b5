#version 450
// One tier of the tree that reduces a scatter's sorted entries. An invocation walks one column of
// one block of entries. It finishes each run of equal keys inside the block, and carries the first
// and the last, which neighbouring blocks may continue, to the next tier.
#include "common/kernel.glsl"
#include "common/operands.glsl"

layout(constant_id = 4) const bool INTO_TOTALS = false;

layout(binding = 2) readonly buffer Entries { uvec2 entries[]; };
// The next tier's entries, and from `first_carried_value` on its values.
layout(binding = 3) writeonly buffer CarryWords { uint carry_words[]; };
layout(binding = 3) writeonly buffer CarryPairs { uvec2 carry_pairs[]; };
layout(binding = 3) writeonly buffer CarryQuads { uvec4 carry_quads[]; };

void carry_value(uint at, uvec4 value) {
    if (QUADS) {
        carry_quads[at] = value;
    } else if (DTYPE == I64) {
        carry_pairs[at] = value.xy;
    } else {
        carry_words[at] = value.x;
    }
}

void main() {
    uint block = invocation_index();
    if (block >= next_word()) return;
    Divisor columns = next_divisor();
    uint column = divmod(block, columns);
    uint entry_count = next_word();
    uint block_length = next_word();
    uint dropped = next_word();
    uint key_stride = next_word();
    Reduce reduction = next_word();
    bool include_base = next_word() != 0;
    // 0 at the last tier, which carries nothing.
    uint first_carried_value = next_word();
    uint value_column = locate(column);
    uint destination_column = locate(column);

    uint at = block * block_length;
    uint end = min(at + block_length, entry_count);
    uvec2 entry = entries[at];
    bool carries = first_carried_value != 0;
    uint first_key = entry.x;
    uint key = first_key;
    Partial first = NO_OPERANDS, run = NO_OPERANDS;
    // Both loops exit only at the top. Lavapipe 22.3 loses what a lane loaded in the iteration that
    // it breaks out of, if other lanes go on.
    while (at < end) {
        key = entry.x;
        run = NO_OPERANDS;
        while (at < end && entry.x == key) {
            uint row = FIRST_TIER ? entry.y : at * columns.size;
            if (key != dropped) {
                run = combine(reduction, run, Partial(load_value(row + value_column), FIRST_TIER ? 1 : entry.y));
            }
            at++;
            entry = entries[min(at, end - 1)];
        }

        bool is_last = carries && at == end;
        if (carries && key == first_key && !is_last) {
            first = run;
        } else if (!is_last && run.operands != 0) {
            uint address = key * key_stride + destination_column;
            if (INTO_TOTALS) {
                add_to_totals(reduction, address, run);
            } else {
                finish(reduction, include_base, address, run);
            }
        }
    }
    if (!carries) return;

    // If the block is one run, `first` has no operands, and joins that run harmlessly.
    if (column == 0) {
        carry_pairs[2 * block] = uvec2(first_key, first.operands);
        carry_pairs[2 * block + 1] = uvec2(key, run.operands);
    }
    uint carried = first_carried_value + 2 * block * columns.size + column;
    carry_value(carried, first.value);
    carry_value(carried + columns.size, run.value);
}
