// Fills a chunk by following an index map to the source, four units at a time.
#include "common/stage.glsl"
#include "common/chunk.glsl"

// Bytes that move together: an element, or as many neighbouring ones as the map keeps together.
layout(constant_id = 1) const uint UNIT = 4;
// With 0, the number of stages is a parameter.
layout(constant_id = 2) const uint STAGES = 0;
layout(constant_id = 3) const uint SOURCE_FORM = 0;

const uint UNITS_PER_CHUNK = 16 / UNIT;
// Units of 8 and 16 bytes leave lanes unused, and those compile away.
const uint ROUNDS = (UNITS_PER_CHUNK + 3) / 4;
const uvec4 LANE = uvec4(0, 1, 2, 3);

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 0) readonly buffer SourcePairs { uvec2 source_pairs[]; };
layout(binding = 0) readonly buffer SourceChunks { uvec4 source_chunks[]; };

uvec4 load_narrow(uvec4 at) {
    uvec4 word = at * UNIT >> 2;
    uvec4 words = uvec4(source_words[word.x], source_words[word.y], source_words[word.z], source_words[word.w]);
    return words >> (8 * (at * UNIT & 3));
}

// Shifts one round's lanes in at the end of a chunk.
uvec4 append(uvec4 chunk, uvec4 lanes) {
    if (UNIT == 16) return lanes.xxxx;
    if (UNIT == 8) return lanes.xxyy;
    if (UNIT == 4) return lanes;
    if (UNIT == 2) return uvec4(chunk.zw, (lanes.xz & 0xffff) | lanes.yw << 16);
    lanes = (lanes & 0xff) << (8 * LANE);
    return uvec4(chunk.yzw, lanes.x | lanes.y | lanes.z | lanes.w);
}

// Adds the units at `index` to the chunk. A lane that is `written` but does not `exist` becomes 0.
void fetch_round(uvec4 index, bvec4 exists, bvec4 written, inout Chunk chunk) {
    uint map_start = cursor;
    Lanes lanes = start_lanes(index, exists);
    uint stages = STAGES == 0 ? next_word() : STAGES;
    [[unroll]] for (uint stage = 0; stage < stages; stage++) {
        apply_stage(SOURCE_FORM, OF_SOURCE, lanes);
    }
    cursor = map_start;

    // Address 0 is always bound, and loading it is cheaper than a branch.
    uvec4 at = mix(uvec4(0), lanes.index, lanes.pending);
    uvec4 low = lanes.fill_low, high = lanes.fill_high;
    if (UNIT == 16) {
        chunk.bits = mix(uvec4(low.x, high.x, low.x, high.x), source_chunks[at.x], lanes.pending.xxxx);
    } else if (UNIT == 8) {
        uvec4 loaded = uvec4(source_pairs[at.x], source_pairs[at.y]);
        chunk.bits = mix(uvec4(low.x, high.x, low.y, high.y), loaded, lanes.pending.xxyy);
    } else {
        chunk.bits = append(chunk.bits, mix(low, load_narrow(at), lanes.pending));
    }
    chunk.mask = append(chunk.mask, mix(uvec4(0), uvec4(~0u), both(written, not(lanes.elsewhere))));
}
