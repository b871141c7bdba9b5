#version 450
// Each block's quantised elements, and its scale at a destination of its own. All indices lie in the third binding.
#include "common/kernel.glsl"
#include "common/block_scales.glsl"

layout(constant_id = 6) const Form SCALES_FORM = 0;

layout(binding = 3) writeonly buffer ScaleWords { uint scale_words[]; };

void main() {
    Team team = find_scale();
    Lanes place = follow_destination(SCALES_FORM, 0, uvec4(team.block));
    if (stores_scale(team, place)) scale_words[place.index.x] = floatBitsToUint(team.scale);
    store_elements(team);
}
