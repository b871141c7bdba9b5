// An index tuple of a scatter as an entry: a key that names its destination row, and a payload.
#include "common/stage.glsl"

layout(constant_id = 1) const Form KEY_FORM = 0;
layout(constant_id = 2) const Form PAYLOAD_FORM = 0;

layout(binding = 1) writeonly buffer Entries { uvec2 entries[]; };

// A tuple that is out of range, or does not exist, gets the key `dropped`. That is one past the last key: it sorts
// last, and no later kernel writes through it.
uint next_key(uint tuple, bool exists, uint dropped) {
    Lanes key = start_lanes(uvec4(tuple), bvec4(exists));
    apply_stage(KEY_FORM | ONE_LANE, OF_DESTINATION, key);
    return key.pending.x ? key.index.x : dropped;
}

uint next_payload(uint tuple) {
    Lanes payload = start_lanes(uvec4(tuple), bvec4(true));
    apply_stage(PAYLOAD_FORM, OF_DESTINATION, payload);
    return payload.index.x;
}
