#version 450
// Judges each entry of some index tuples against a length that is known only when the plan runs.
#include "common/kernel.glsl"
#include "common/stage.glsl"

layout(binding = 1) writeonly buffer Resolved { uint resolved[]; };

void main() {
    cursor = PUSHED_WORDS;
    uint index = invocation_index();
    if (index >= next_word()) return;
    uint rule = next_word(), dead = next_word(), rank = next_word(), tuple = index;
    uint entry = divmod(tuple, next_divisor()), at = 0, advance = 0;
    bool is_live = true;
    for (uint axis = 0; axis < rank; axis++) {
        uint coordinate = divmod(index, next_divisor()), live = next_word();
        is_live = is_live && coordinate < live;
        at += coordinate * next_word();
        uvec2 advances = next_pair();
        advance += advances.x == entry ? coordinate * advances.y : 0;
    }
    int length = int(overflow_word(cursor + entry));
    uint result = dead;
    if (is_live) {
        Indices own = load_indices(RARE_INDICES | ONE_LANE, OF_SOURCE, rule, uvec4(at));
        bool is_in_range = resolve_indices(own, uvec2(length, 0), rule).x;
        result = is_in_range && length > 0 ? own.low.x + advance : ~0u;
    }
    resolved[invocation_index()] = result;
}
