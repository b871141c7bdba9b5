#version 450
// A move in tiles, without shared memory. An invocation finds the elements of one word, and then loads the same of each
// further tile.
#include "common/kernel.glsl"
#include "common/tile.glsl"

void main() {
    if (workgroup_index() >= next_word()) return;
    Tiles tiles = next_tiles();
    Word word = find_word(gl_LocalInvocationID.x, tiles);

    uvec4 bytes = uvec4(0), bindings = uvec4(0), steps = uvec4(0);
    bvec4 has_source = bvec4(false), is_loaded = bvec4(false);
    [[unroll]] for (uint source = 0; source < SOURCES; source++) {
        uvec2 own = next_pair();
        uvec4 address = evaluate(next_in_move(HAS_PAIRS), word.at);
        bvec4 inside = next_inside(word);
        has_source = either(has_source, inside);
        if (LOOKUP == OF_RUNS || LOOKUP == OF_ELEMENTS) {
            Lanes lanes = follow_indices(tiles, LOOKUP_FORM, evaluate(tiles.tuples, word.at), inside);
            address += lanes.index * source_unit();
            inside = lanes.pending;
        }
        is_loaded = either(is_loaded, inside);
        bytes = mix(bytes, address, inside);
        bindings = mix(bindings, own.xxxx, inside);
        steps = mix(steps, own.yyyy, inside);
    }

    Store store = start_store(word, tiles, has_source, is_loaded);
    uvec4 at = bytes / 4, shifts = 8 * (bytes % 4);
    for (uint left = store.mask == 0 ? 0 : tiles.count; left > 0; left--) {
        uvec4 words = uvec4(0);
        [[unroll]] for (uint lane = 0; lane < PER_WORD; lane++) words[lane] = load_source(bindings[lane], at[lane]);
        uvec4 elements = extract_elements(words, shifts);
        store_word(store, casts() ? cast_elements(elements) : elements);
        store.address += tiles.store_step;
        at += steps;
    }
}
