#version 450
// A move whose source is contiguous along other axes than its destination, or whose rows are short.
#include "common/kernel.glsl"
#include "common/tile_moves.glsl"

void prepare_store(uint slot, Word word, bvec4 is_loaded) {}

uvec4 results_of(uint slot, uvec4 elements) {
    return casts() ? cast_elements(elements) : elements;
}
