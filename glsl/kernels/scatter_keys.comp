#version 450
// Turns each index tuple of a scatter into an entry.
#include "common/kernel.glsl"
#include "common/keys.glsl"

void main() {
    uint tuple = invocation_index();
    if (tuple >= next_word()) return;
    uint key = next_key(tuple, true, next_word());
    entries[tuple] = uvec2(key, next_payload(tuple));
}
