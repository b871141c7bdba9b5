#version 450
// Ends a scatter whose updates took several rounds: writes each total that has operands.
#include "common/kernel.glsl"
#include "common/reduced.glsl"

layout(binding = 0) readonly buffer Totals { uint totals[]; };

void main() {
    uint at = invocation_index();
    if (at >= next_word()) return;
    uint first_address = next_word();
    Reduce reduction = next_word();
    bool include_base = next_word() != 0;

    Partial total = Partial(uvec4(0), totals[at * TOTAL_WORDS + VALUE_WORDS]);
    if (total.operands == 0) return;
    [[unroll]] for (uint word = 0; word < VALUE_WORDS; word++) total.value[word] = totals[at * TOTAL_WORDS + word];
    finish(reduction, include_base, first_address + at, total);
}
