// Where a workgroup's tiles lie, and what each element of the first one reads. `tiles/tiling.rs` writes the
// parameters.
//
// A tile is a box in the axes of a move, innermost first. Its first axes form *runs* that are contiguous in the
// destination. An invocation owns a few words of those, and each lane stands for one element of such a word.
#include "common/stage.glsl"
#include "common/chunk.glsl"
#include "ops/cast.glsl"

// The bytes of an element of the destination: 1, 2 or 4.
layout(constant_id = 1) const uint UNIT = 4;
layout(constant_id = 2) const uint RUN_RANK = 1;
layout(constant_id = 3) const uint RANK = 2;
// Several sources are the operands of a concat.
layout(constant_id = 4) const uint SOURCES = 1;
// How many borders each source has.
layout(constant_id = 6) const uint BORDERS = 0;
layout(constant_id = 7) const bool HAS_PAIRS = false;
// One of the four values below.
layout(constant_id = 8) const uint LOOKUP = 0;
layout(constant_id = 9) const Form LOOKUP_FORM = 0;
// Whether an element that has no source stays as it is, in a further pass of a concat.
layout(constant_id = 14) const bool KEEPS_OTHERS = false;
// Whether a run may begin or end inside a word.
layout(constant_id = 15) const bool IS_RAGGED = false;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };

EXPORT const uint NO_LOOKUP = 0;
// An index moves a whole run of the source, or an element within such a run.
EXPORT const uint OF_RUNS = 1;
EXPORT const uint OF_ELEMENTS = 2;
// An index gives an element's place along the destination's contiguous axis.
EXPORT const uint OF_PLACES = 3;

EXPORT const uint MAX_RANK = 8;
EXPORT const uint MAX_SOURCES = 4;

const uint PER_WORD = 4 / UNIT;

uint source_unit() { return casts() ? cast_from_bytes() : UNIT; }

// By axis: the tile's first coordinate, how many the move has from there on, and the tile's extent.
uint origin[MAX_RANK];
uint remaining[MAX_RANK];
Divisor extents[MAX_RANK];

// Returns how many tiles this workgroup moves. They follow each other along one axis, and differ only in their
// addresses. Each tile at the `head` of that axis, or from `tail` on, meets an edge and has a workgroup to itself.
uint find_tiles() {
    uint rest = workgroup_index();
    uint group = divmod(rest, next_divisor());
    uint head = next_word(), groups_before_tail = next_word(), tail = next_word(), repeats = next_word();
    bool is_inner = group >= head && group < groups_before_tail;
    uint first = is_inner ? head + (group - head) * repeats : group < head ? group : tail + group - groups_before_tail;

    [[unroll]] for (uint axis = 0; axis < RANK; axis++) {
        uint tile = axis + 1 < RANK ? divmod(rest, next_divisor()) : rest;
        uvec2 steps = next_pair();
        origin[axis] = tile * steps.x + first * steps.y;
        remaining[axis] = next_word() - origin[axis];
        extents[axis] = next_divisor();
    }
    return is_inner ? min(repeats, tail - first) : 1;
}

// A linear function of a tile's own coordinates.
struct Linear {
    uint start;
    uint strides[MAX_RANK];
    // As in `pair_offset`.
    uint odds[MAX_RANK];
};

Linear next_in_tile(bool has_pairs) {
    Linear linear;
    linear.start = next_word();
    [[unroll]] for (uint axis = 0; axis < RANK; axis++) {
        linear.strides[axis] = next_word();
        linear.odds[axis] = has_pairs ? next_word() : 0;
    }
    return linear;
}

// Reads a function of the move's coordinates. A tile that is long along a packed axis starts on an even one.
Linear next_in_move(bool has_pairs) {
    Linear linear = next_in_tile(has_pairs);
    [[unroll]] for (uint axis = 0; axis < RANK; axis++) {
        linear.start += origin[axis] * linear.strides[axis] + (origin[axis] & 1) * linear.odds[axis];
    }
    return linear;
}

// The outer axes come first, because the lanes share them.
uvec4 evaluate(Linear linear, uvec4 at[MAX_RANK]) {
    uvec4 sum = uvec4(linear.start);
    [[unroll]] for (uint done = 0; done < RANK; done++) {
        uint axis = RANK - 1 - done;
        sum += at[axis] * linear.strides[axis] + pair_offset(at[axis], linear.odds[axis]);
    }
    return sum;
}

struct Tiles {
    uint count;
    // Where the look-up's parameters begin, and the address of an element's index tuple.
    uint lookup_stage;
    Linear tuples;
    // In elements: the destination's address, a run from one tile to the next, and one coordinate of its outermost axis.
    Linear address;
    uint run_step;
    uint inner;
    Divisor run_words;
    // The words from one tile to the next.
    uint store_step;
    uint fill;
};

const bool LOOKUP_SIDE = LOOKUP == OF_PLACES ? OF_DESTINATION : OF_SOURCE;

Tiles next_tiles() {
    Tiles tiles;
    tiles.count = find_tiles();
    tiles.lookup_stage = cursor;
    if (LOOKUP != NO_LOOKUP) {
        // This moves the cursor past the stage.
        Lanes none = start_lanes(uvec4(0), bvec4(false));
        apply_stage(LOOKUP_FORM | ONE_LANE, LOOKUP_SIDE, none);
        tiles.tuples = next_in_move(false);
    }
    tiles.address = next_in_move(false);
    tiles.run_words = next_divisor();
    tiles.run_step = next_word();
    tiles.inner = next_word();
    tiles.store_step = next_word();
    tiles.fill = next_word();
    return tiles;
}

// What the index tuples at some addresses add, in elements.
Lanes follow_indices(Tiles tiles, Form form, uvec4 tuples, bvec4 exists) {
    uint before = cursor;
    cursor = tiles.lookup_stage;
    Lanes lanes = start_lanes(tuples, exists);
    apply_stage(form, LOOKUP_SIDE, lanes);
    cursor = before;
    return lanes;
}

// Joins elements that have no bits above their own.
uint pack_word(uvec4 elements) {
    if (UNIT == 4) return elements.x;
    if (UNIT == 2) return elements.x | elements.y << 16;
    return elements.x | elements.y << 8 | elements.z << 16 | elements.w << 24;
}

uint mask_of(bvec4 chosen) {
    return pack_word(mix(uvec4(0), uvec4(~0u >> (32 - 8 * UNIT)), chosen));
}

// A word of the destination.
struct Word {
    uint address;
    // The coordinates of its elements in the tile, and which of them this invocation writes.
    uvec4 at[MAX_RANK];
    bvec4 written;
};

// A word that two tiles share belongs to the one with its first element, so only the ends of a view are merged.
Word find_word(uint slot, Tiles tiles) {
    Word word;
    uint in_run = divmod(slot, tiles.run_words);
    bool exists = true;
    [[unroll]] for (uint axis = 0; axis < RANK; axis++) {
        uint at = axis < RUN_RANK ? 0 : axis + 1 < RANK ? divmod(slot, extents[axis]) : slot;
        exists = exists && at < min(remaining[axis], extents[axis].size);
        word.at[axis] = uvec4(at);
    }
    uint start = evaluate(tiles.address, word.at).x, length = remaining[RUN_RANK - 1] * tiles.inner;

    uvec4 position;
    if (LOOKUP == OF_PLACES) {
        // There is a slot for each element. Of neighbours whose indices keep them together in a word, the first
        // leads, and writes for all.
        length = exists ? min(length, tiles.run_step) : 0;
        word.at[0] = uvec4(in_run);
        Lanes own = follow_indices(tiles, LOOKUP_FORM | ONE_LANE, evaluate(tiles.tuples, word.at), bvec4(in_run < length));
        uint lead = (start + own.index.x) % PER_WORD;
        word.address = (start + own.index.x) / PER_WORD;
        position = word.at[0] = in_run - lead + LANE;
        bvec4 in_tile = lessThan(position, uvec4(length));
        Lanes all = UNIT == 4 ? own : follow_indices(tiles, LOOKUP_FORM, evaluate(tiles.tuples, word.at), in_tile);
        word.written = both(all.pending, equal(all.index, own.index.x - lead + LANE));
        exists = own.pending.x && !any(both(word.written, lessThan(LANE, uvec4(lead))));
    } else {
        int first = int(in_run * PER_WORD - (IS_RAGGED ? start % PER_WORD : 0));
        word.address = start / PER_WORD + in_run;
        position = first + LANE;
        word.written = IS_RAGGED ? lessThan(position, uvec4(length)) : bvec4(position.x < length);
        exists = exists && (!IS_RAGGED || (first < int(tiles.run_step) && (first >= 0 || origin[RUN_RANK - 1] == 0)));
    }
    word.written = both(word.written, lessThan(LANE, uvec4(exists ? PER_WORD : 0)));
    [[unroll]] for (uint axis = 0; axis < RUN_RANK; axis++) {
        word.at[axis] = axis + 1 < RUN_RANK ? divmod(position, extents[axis]) : position;
    }
    return word;
}

// Which of a word's elements lie inside the borders of a source.
bvec4 next_inside(Word word) {
    bvec4 inside = word.written;
    [[unroll]] for (uint border = 0; border < BORDERS; border++) {
        uvec4 position = evaluate(next_in_move(false), word.at);
        inside = both(inside, lessThan(position, uvec4(next_word())));
    }
    return inside;
}

// Without a look-up, the bindings for indices hold further sources.
uint load_source(uint binding, uint at) {
    if (SOURCES > 1 && binding == 2) return source_indices[at];
    if (SOURCES > 2 && binding == 3) return destination_indices[at];
    return source_words[at];
}

struct Store {
    uint address;
    // The bits that this invocation writes. Of those, the ones that it has loaded, and the value of the rest.
    uint mask;
    uint loaded;
    uint fill;
};

// An element that has a source but is not loaded has an index out of range, and is zero.
Store start_store(Word word, Tiles tiles, bvec4 has_source, bvec4 is_loaded) {
    uint mask = KEEPS_OTHERS && !any(has_source) ? 0 : mask_of(word.written);
    return Store(word.address, mask, mask_of(is_loaded), tiles.fill & ~mask_of(has_source));
}

// Each element lies in one of `words`, from the bit `shifts` on.
uvec4 extract_elements(uvec4 words, uvec4 shifts) {
    uvec4 elements = words;
    [[unroll]] for (uint lane = 0; lane < PER_WORD; lane++) {
        if (source_unit() < 4) elements[lane] = bitfieldExtract(words[lane], int(shifts[lane]), int(8 * source_unit()));
    }
    return elements;
}

void store_word(Store store, uvec4 results) {
    uint bits = pack_word(results);
    if (store.mask == ~0u) {
        uint others = KEEPS_OTHERS && UNIT < 4 ? destination_words[store.address] & ~store.loaded : store.fill;
        bool is_all_loaded = BORDERS == 0 && (LOOKUP == NO_LOOKUP || LOOKUP == OF_PLACES);
        destination_words[store.address] = is_all_loaded ? bits : (bits & store.loaded) | others;
    } else if (IS_RAGGED && store.mask != 0) {
        merge_word(store.address, (bits & store.loaded) | store.fill, KEEPS_OTHERS ? store.loaded : store.mask);
    }
}
