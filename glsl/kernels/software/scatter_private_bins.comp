#version 450
// Many updates of few elements. An invocation reduces a block of them into a zeroed copy of the totals that is its
// own, so it needs no atomic.
#include "common/kernel.glsl"
#include "common/updates.glsl"

// A total is its value and its number of operands.
layout(binding = 1) buffer Totals { uvec2 totals[]; };

void main() {
    if (invocation_index() >= next_word()) return;
    uint copy = next_word() + invocation_index();
    uint first_bin = copy * next_word(), rounds = next_word();
    for (uint round = 0; round < rounds; round++) {
        Updates updates = load_updates(4 * (invocation_index() * rounds + round) + LANE);
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            if (updates.exists[lane]) {
                uint bin = first_bin + updates.address[lane];
                uvec2 old = totals[bin];
                Partial total = combine(REDUCTION, Partial(old.xxxx, old.y), Partial(uvec4(updates.low[lane]), 1));
                totals[bin] = uvec2(total.value.x, total.operands);
            }
        }
    }
}
