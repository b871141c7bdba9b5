#version 450
// Either each block's scale, or its quantised elements.
#include "common/kernel.glsl"
#include "common/block_scales.glsl"

layout(constant_id = 6) const bool STORES_SCALES = false;

void main() {
    Team team = find_scale();
    if (!STORES_SCALES) {
        store_elements(team);
    } else if (stores_scale(team, team.place)) {
        destination_words[team.place.index.x] = floatBitsToUint(team.scale);
    }
}
