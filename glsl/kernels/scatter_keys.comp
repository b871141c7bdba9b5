#version 450
// Turns each index tuple of a scatter into an entry: a key that names its destination row, and a payload.
#include "common/kernel.glsl"
#include "common/stage.glsl"

layout(constant_id = 1) const Form KEY_FORM = 0;
layout(constant_id = 2) const Form PAYLOAD_FORM = 0;

layout(binding = 1) writeonly buffer Entries { uvec2 entries[]; };

void main() {
    uint tuple = invocation_index();
    if (tuple >= next_word()) return;
    // One past the last key: it sorts last, and no later kernel writes through it.
    uint dropped = next_word();

    Lanes key = start_lanes(uvec4(tuple), bvec4(true));
    Lanes payload = key;
    apply_stage(KEY_FORM, OF_DESTINATION, key);
    apply_stage(PAYLOAD_FORM, OF_DESTINATION, payload);
    entries[tuple] = uvec2(key.pending.x ? key.index.x : dropped, payload.index.x);
}
