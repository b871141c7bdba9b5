#version 450
// Takes the place of the sort where there are few keys. An invocation reduces one block of tuples into a bin
// of its own for each key. The bins lie in order of key, so `scatter_reduce` takes them as sorted entries.
#include "common/kernel.glsl"
#include "common/operands.glsl"

layout(constant_id = 4) const Form KEY_FORM = 0;

// The destination holds the bins' entries, and from `first_value` on their values.
uvec4 load_bin(uint at) {
    return QUADS ? destination_chunks[at] : DTYPE == I64 ? destination_pairs[at].xyxy : uvec4(destination_words[at]);
}

void store_bin(uint at, uvec4 value) {
    if (QUADS) {
        destination_chunks[at] = value;
    } else if (DTYPE == I64) {
        destination_pairs[at] = value.xy;
    } else {
        destination_words[at] = value.x;
    }
}

void main() {
    uint block = invocation_index();
    uint blocks = next_word();
    if (block >= blocks) return;
    uint columns = next_word();
    uint tuples = next_word();
    uint block_length = next_word();
    uint keys = next_word();
    Reduce reduction = next_word();
    uint first_value = next_word();
    uint key_stage = cursor;

    for (uint key = 0; key < keys; key++) {
        uint bin = key * blocks + block;
        // Two declarations of a binding may not reach the same bytes, so entries are only ever words.
        destination_words[2 * bin] = key;
        destination_words[2 * bin + 1] = 0;
        for (uint column = 0; column < columns; column++) store_bin(first_value + bin * columns + column, uvec4(0));
    }

    uint end = min((block + 1) * block_length, tuples);
    for (uint tuple = block * block_length; tuple < end; tuple++) {
        cursor = key_stage;
        Lanes key = start_lanes(uvec4(tuple), bvec4(true));
        apply_stage(KEY_FORM, OF_DESTINATION, key);
        uint row = locate(tuple);
        uint column_stage = cursor;
        if (key.pending.x) {
            uint bin = key.index.x * blocks + block;
            uint operands = destination_words[2 * bin + 1];
            destination_words[2 * bin + 1] = operands + 1;
            // A loop that tests at its top would run its body once more, with no lane active.
            uint column = 0;
            do {
                cursor = column_stage;
                uint value = first_value + bin * columns + column;
                Partial update = Partial(load_value(row + locate(column)), 1);
                store_bin(value, combine(reduction, Partial(load_bin(value), operands), update).value);
            } while (++column < columns);
        }
    }
}
