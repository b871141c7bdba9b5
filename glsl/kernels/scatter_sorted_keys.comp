#version 450
// The entries of a few tuples, in order of key. One workgroup sorts them.
#include "common/kernel.glsl"
#include "common/keys.glsl"

const bool HAS_PAYLOADS = true;
#include "common/bitonic.glsl"

void main() {
    uint count = next_word(), dropped = next_word();
    uint thread = gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x;
    uint key_stage = cursor;
    // Every invocation takes this one, which moves its cursor on to the payload's stage.
    set_pair(thread, uvec2(next_key(thread, thread < count, dropped), thread));
    uint payload_stage = cursor;
    for (uint tuple = thread + threads; tuple < count; tuple += threads) {
        cursor = key_stage;
        set_pair(tuple, uvec2(next_key(tuple, true, dropped), tuple));
    }
    sort_runs(count, count);
    for (uint at = thread; at < count; at += threads) {
        cursor = payload_stage;
        entries[at] = uvec2(sorted_pair(at).x, next_payload(sorted_pair(at).y));
    }
}
