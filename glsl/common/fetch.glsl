// Fills a chunk by following an index map to the source. Each iteration does four units, one in each lane.
#include "common/stage.glsl"
#include "common/units.glsl"
#include "ops/cast.glsl"

// With 0, the number of stages is a parameter.
layout(constant_id = 2) const uint STAGES = 0;
layout(constant_id = 3) const Form SOURCE_FORM = 0;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 0) readonly buffer SourcePairs { uvec2 source_pairs[]; };
layout(binding = 0) readonly buffer SourceChunks { uvec4 source_chunks[]; };

uvec4 load_narrow(uvec4 at) {
    uvec4 byte = at * (casts() ? cast_from_bytes() : unit);
    // Compilers do not see that a whole word needs no shift.
    bool is_word = !casts() && FIXED_UNIT == 4;
    uvec4 word = is_word ? at : byte >> 2;
    uvec4 words = uvec4(source_word(word.x), source_word(word.y), source_word(word.z), source_word(word.w));
    uvec4 elements = is_word ? words : words >> (8 * (byte & 3));
    return casts() ? cast_elements(elements) : elements;
}

// Four elements that are moved as one unit and cast.
uvec4 load_cast_four(uint at) {
    if (cast_from_bytes() == 4) return cast_elements(source_chunk(at));
    if (cast_from_bytes() == 2) return cast_elements(source_pair(at).xxyy >> (16 * (LANE & 1)));
    return cast_elements(uvec4(source_word(at)) >> (8 * LANE));
}

uvec4 load_chunk(uint at) {
    return casts() ? load_cast_four(at) : source_chunk(at);
}

uvec2 load_pair(uint at) {
    if (!casts()) return source_pair(at);
    uvec4 halves = load_cast_four(at);
    return halves.xz | halves.yw << 16;
}

// The source address, or the fill value, of four indices. The cursor is put back for the next iteration.
Lanes follow_map(uvec4 index, bvec4 exists) {
    uint map_start = cursor;
    Lanes lanes = start_lanes(index, exists);
    // With a fixed number of stages, only the last may have a look-up. That stage is outside the loop:
    // drivers unroll inner loops first, so a form that depended on `stage` would not be constant in time.
    uint looped = STAGES == 0 ? next_word() : STAGES - 1;
    [[unroll]] for (uint stage = 0; stage < looped; stage++) {
        apply_stage(STAGES == 0 ? SOURCE_FORM : without_lookup(SOURCE_FORM), OF_SOURCE, lanes);
    }
    if (STAGES != 0) apply_stage(SOURCE_FORM, OF_SOURCE, lanes);
    cursor = map_start;

    // Address 0 is always bound, and loading it is cheaper than a branch.
    lanes.index = mix(uvec4(0), lanes.index, lanes.pending);
    return lanes;
}

// What one lane loads or fills, if units are 16 bytes.
uvec4 fetch_chunk(Lanes lanes, uint lane) {
    uvec4 fill = uvec2(lanes.fill_low[lane], lanes.fill_high[lane]).xyxy;
    return mix(fill, load_chunk(lanes.index[lane]), bvec4(lanes.pending[lane]));
}

// Adds the units at `index` to the chunk. A lane that is `written` but does not `exist` becomes 0.
void fetch_units(uvec4 index, bvec4 exists, bvec4 written, inout Chunk chunk) {
    Lanes lanes = follow_map(index, exists);
    uvec4 at = lanes.index, low = lanes.fill_low, high = lanes.fill_high;
    if (unit == 16) {
        chunk.bits = fetch_chunk(lanes, 0);
    } else if (unit == 8) {
        uvec4 loaded = uvec4(load_pair(at.x), load_pair(at.y));
        chunk.bits = mix(uvec4(low.x, high.x, low.y, high.y), loaded, lanes.pending.xxyy);
    } else {
        chunk.bits = append(chunk.bits, mix(low, load_narrow(at), lanes.pending));
    }
    chunk.mask = append_mask(chunk.mask, both(written, not(lanes.elsewhere)));
}
