// The body of the kernels that move tiles. A workgroup copies the source's runs to shared memory as they are, and
// builds the destination's words from there, so both sides are coalesced. It works out its addresses once, and uses
// them for several tiles.
#include "common/tile.glsl"

// The words of a tile that one invocation stores, and loads.
layout(constant_id = 13) const uint STORES = 4;
layout(constant_id = 10) const uint LOADS = 4;
layout(constant_id = 11) const uint TILE_WORDS = 2048;
// Whether an index may move a run by a part of a word.
layout(constant_id = 12) const bool SHIFTS = false;
EXPORT const uint MAX_STORES = 8;
EXPORT const uint MAX_LOADS = 12;

// A kernel defines these. The first may read parameters, which are the same for each of an invocation's stores.
void prepare_store(uint slot, Word word, bvec4 is_loaded);
uvec4 results_of(uint slot, uvec4 elements);

shared uint tile[TILE_WORDS];

// A gap after every few words spreads a strided read over the banks.
uint gap_shift;

// The bound never applies, but stops a compiler from keeping both terms in registers.
uvec4 in_tile(uvec4 words) {
    return min(words + (words >> gap_shift), TILE_WORDS - 1);
}

struct Load {
    uint binding;
    uint from;
    uint step;
    uint last_word;
    uint shift;
    bool is_in_range;
    uint to;
};

// The addresses are bytes, and a run has the same place within a word in the source and in the tile.
Load next_load(uint slot, uint source_start, uint tile_start, Tiles tiles) {
    Load load;
    uint tuple = LOOKUP == OF_RUNS ? tiles.tuples.start : 0;
    load.binding = SOURCES > 1 ? next_word() : 0;
    load.step = next_word();
    load.last_word = next_word();
    bool exists = slot < next_word();
    uint lowest = next_word();
    uint from = source_start + lowest, to = tile_start + lowest;
    uint word = divmod(slot, next_divisor());
    [[unroll]] for (uint axis = 1; axis < RANK; axis++) {
        uint at = axis + 1 < RANK ? divmod(slot, next_divisor()) : slot;
        from += at * next_word();
        if (HAS_PAIRS) from += (at & 1) * next_word();
        to += at * next_word();
        if (HAS_PAIRS) to += (at & 1) * next_word();
        if (LOOKUP == OF_RUNS) tuple += at * next_word();
    }

    load.is_in_range = true;
    if (LOOKUP == OF_RUNS) {
        // A run in a border, or past the edge, has no tuple of its own.
        ivec2 tuples = ivec2(next_pair());
        tuple = clamp(int(tuple), tuples.x, tuples.y);
        Lanes lanes = follow_indices(tiles, LOOKUP_FORM | ONE_LANE, uvec4(tuple), bvec4(true));
        load.is_in_range = lanes.pending.x;
        from += lanes.index.x * source_unit();
    }
    from -= to % 4;
    load.shift = 8 * (from % 4);
    load.from = exists ? uint(int(from) >> 2) + word : 1u << 31;
    load.to = exists ? in_tile(uvec4(to / 4 + word)).x : TILE_WORDS - 1 - gl_LocalInvocationID.x;
    return load;
}

// Words outside the binding are never used, so any bound one can stand in for them.
uint load_word(Load load) {
    uint word = load_source(load.binding, min(load.from, load.last_word));
    if (SHIFTS) word = word >> load.shift | source_words[min(load.from + 1, load.last_word)] << 1 << (31 - load.shift);
    return load.is_in_range ? word : 0;
}

Load loads[MAX_LOADS];
uint loaded[MAX_LOADS];
Store stores[MAX_STORES];
// Where the elements of each store lie in the tile: their words, and their first bits there.
uvec4 places[MAX_STORES], shifts[MAX_STORES];

void fill_tile() {
    [[unroll]] for (uint slot = 0; slot < LOADS; slot++) tile[loads[slot].to] = loaded[slot];
    barrier();
}

void store_tile(uint store_step) {
    uvec4 words[MAX_STORES];
    [[unroll]] for (uint slot = 0; slot < STORES; slot++) {
        // Only ragged tiles have enough idle stores to repay a branch.
        words[slot] = uvec4(0);
        if (!IS_RAGGED || stores[slot].mask != 0) {
            [[unroll]] for (uint lane = 0; lane < PER_WORD; lane++) words[slot][lane] = tile[places[slot][lane]];
        }
    }
    [[unroll]] for (uint slot = 0; slot < STORES; slot++) {
        store_word(stores[slot], results_of(slot, extract_elements(words[slot], shifts[slot])));
        stores[slot].address += store_step;
    }
}

void main() {
    if (workgroup_index() >= next_word()) return;
    Tiles tiles = next_tiles();
    gap_shift = next_word();

    uvec4 source_starts, tile_starts;
    uint sources = cursor;
    [[unroll]] for (uint slot = 0; slot < STORES; slot++) {
        // With consecutive places, the leaders of all words are then in the same one of an invocation's stores.
        uint together = LOOKUP == OF_PLACES ? PER_WORD : 1;
        Word word = find_word((slot / together * gl_WorkGroupSize.x + gl_LocalInvocationID.x) * together + slot % together, tiles);
        uvec4 bytes = uvec4(0);
        bvec4 has_source = bvec4(false), is_loaded = bvec4(false);
        cursor = sources;
        [[unroll]] for (uint source = 0; source < SOURCES; source++) {
            source_starts[source] = next_in_move(HAS_PAIRS).start;
            Linear address = next_in_tile(HAS_PAIRS);
            tile_starts[source] = address.start += source_starts[source] % 4;
            uvec4 own = evaluate(address, word.at);
            bvec4 inside = next_inside(word);
            has_source = either(has_source, inside);
            if (LOOKUP == OF_ELEMENTS) {
                Lanes lanes = follow_indices(tiles, LOOKUP_FORM, evaluate(tiles.tuples, word.at), inside);
                own += lanes.index * source_unit();
                inside = lanes.pending;
            }
            is_loaded = either(is_loaded, inside);
            bytes = mix(bytes, own, inside);
        }
        prepare_store(slot, word, is_loaded);
        stores[slot] = start_store(word, tiles, has_source, is_loaded);
        places[slot] = in_tile(bytes / 4);
        shifts[slot] = 8 * (bytes % 4);
    }

    uint first_load = cursor;
    [[unroll]] for (uint slot = 0; slot < LOADS; slot++) {
        // With several sources, each of an invocation's loads has parameters of its own.
        if (SOURCES == 1) cursor = first_load;
        uint source = SOURCES > 1 ? next_word() : 0;
        uint first = SOURCES > 1 ? next_word() : slot * gl_WorkGroupSize.x;
        uint source_start = source_starts.x, tile_start = tile_starts.x;
        [[unroll]] for (uint other = 1; other < SOURCES; other++) {
            source_start = source == other ? source_starts[other] : source_start;
            tile_start = source == other ? tile_starts[other] : tile_start;
        }
        loads[slot] = next_load(first + gl_LocalInvocationID.x, source_start, tile_start, tiles);
        loaded[slot] = load_word(loads[slot]);
    }

    fill_tile();
    for (uint left = tiles.count; left > 1; left--) {
        // The next tile's loads are in flight while this one is stored.
        [[unroll]] for (uint slot = 0; slot < LOADS; slot++) {
            loads[slot].from += loads[slot].step;
            loaded[slot] = load_word(loads[slot]);
        }
        store_tile(tiles.store_step);
        barrier();
        fill_tile();
    }
    store_tile(0);
}
