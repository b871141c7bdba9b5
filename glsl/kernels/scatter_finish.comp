#version 450
// Ends a scatter that has left totals: one for each address, in each of one or more copies. It combines the copies
// in a fixed order, and writes each result that has operands.
#include "common/kernel.glsl"
#include "common/reduced.glsl"
#include "common/partials.glsl"
#include "ops/reshape.glsl"

layout(binding = 0) readonly buffer Totals { uint totals[]; };

void main() {
    if (workgroup_index() >= next_word()) return;
    uint addresses = next_word(), copies = next_word();
    // A workgroup takes this many neighbouring addresses, and several invocations share the copies of each.
    Divisor team = next_divisor();
    uint sharers = next_word(), first_copy = gl_LocalInvocationID.x;
    uint at = workgroup_index() * team.size + divmod(first_copy, team);
    uint first_address = next_word();
    Reduce reduction = next_word();
    bool include_base = next_word() != 0;

    Partial total = NO_OPERANDS;
    for (uint copy = first_copy; copy < (at < addresses ? copies : 0); copy += sharers) {
        uint first = (copy * addresses + at) * TOTAL_WORDS;
        Partial partial = Partial(uvec4(0), totals[first + VALUE_WORDS]);
        [[unroll]] for (uint word = 0; word < VALUE_WORDS; word++) partial.value[word] = totals[first + word];
        total = combine(reduction, total, partial);
    }
    share_partial(total);
    barrier();

    for (uint other = 1; other < (first_copy == 0 ? sharers : 0); other++) {
        total = combine(reduction, total, shared_partial(gl_LocalInvocationID.x + other * team.size));
    }
    if (first_copy == 0 && total.operands != 0) finish(reduction, include_base, first_address + at, total);
}
