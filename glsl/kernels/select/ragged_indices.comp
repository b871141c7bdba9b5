#version 450
// For each position of a packed run of sequences: its sequence, found by bisection, and its place there.
#include "common/kernel.glsl"
#include "common/stage.glsl"

layout(binding = 1) writeonly buffer Pairs { uint pairs[]; };

void main() {
    uint position = invocation_index();
    if (position >= next_word()) return;
    uint count = next_word(), rule = next_word(), first_offset = next_word(), at = next_word() + 2 * position;
    // `low` ends as the number of offsets that are at most the position, and `start` as the last of those.
    uint low = 0, high = count, start = 0;
    while (low < high) {
        uint middle = (low + high) / 2;
        Indices offset = load_indices(RARE_INDICES | ONE_LANE, OF_SOURCE, rule, uvec4(first_offset + middle));
        if (is_negative(offset).x || (offset.high.x == 0 && offset.low.x <= position)) {
            low = middle + 1;
            start = offset.low.x;
        } else {
            high = middle;
        }
    }
    bool is_inside = low > 0 && low < count;
    pairs[at] = is_inside ? low - 1 : ~0u;
    pairs[at + 1] = is_inside ? position - start : ~0u;
}
