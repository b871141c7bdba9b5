#version 450
// What `convert_elements.comp` does, in the tiles of `move_tiles.comp`. A workgroup's tiles share their scales and shifts.
#include "common/kernel.glsl"
#include "common/tile_moves.glsl"
#include "common/traits.glsl"
#include "common/coefficients.glsl"

vec4 factors[MAX_STORES], added[MAX_STORES];
vec2 range;

vec4 next_values(Traits traits, float number, Word word, bvec4 is_loaded) {
    if (!has(traits, IS_TENSOR)) return vec4(number);
    uvec4 at = mix(uvec4(0), evaluate(next_in_move(false), word.at), is_loaded);
    return widen_to_f32(load_each(traits, at).low, type_of(traits));
}

void prepare_store(uint slot, Word word, bvec4 is_loaded) {
    Coefficients given = next_coefficients();
    factors[slot] = factor_of(ARITHMETIC, next_values(given.scale_traits, given.scale, word, is_loaded));
    added[slot] = next_values(given.shift_traits, given.shift, word, is_loaded);
    range = given.range;
}

uvec4 results_of(uint slot, uvec4 elements) {
    return convert(ARITHMETIC, Elements(elements, uvec4(0)), cast_from(), cast_to(), factors[slot], added[slot], range).low;
}
