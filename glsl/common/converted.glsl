// What the kernels that convert share. Each operand follows a map of its own, from the index of a result.
// `convert/bound.rs` writes the parameters.
#include "common/stage.glsl"
#include "common/live.glsl"
#include "common/chunk.glsl"
#include "common/elements.glsl"
#include "common/float16.glsl"

layout(constant_id = 1) const Form DESTINATION_FORM = 0;
layout(constant_id = 2) const Traits DESTINATION_TRAITS = 0;
layout(constant_id = 3) const MapForm X_FORM = 0;
layout(constant_id = 4) const Traits X_TRAITS = 0;
// A *group* is this many times four elements that lie together, and aligned, in `x` and in the destination.
// With 0, each element has an address of its own.
layout(constant_id = 5) const uint QUADS = 0;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 0) readonly buffer SourcePairs { uvec2 source_pairs[]; };
layout(binding = 0) readonly buffer SourceChunks { uvec4 source_chunks[]; };
layout(binding = 1) buffer DestinationPairs { uvec2 destination_pairs[]; };
layout(binding = 2) readonly buffer ThirdPairs { uvec2 third_pairs[]; };
layout(binding = 2) readonly buffer ThirdChunks { uvec4 third_chunks[]; };
layout(binding = 3) readonly buffer FourthPairs { uvec2 fourth_pairs[]; };
layout(binding = 3) readonly buffer FourthChunks { uvec4 fourth_chunks[]; };

#include "common/traits.glsl"

// A map's form is that of its stages, with their number above it. With 0, the number is a parameter.
EXPORT const uint STAGES_SHIFT = 24;

// The bound of a loop over the lanes' groups. As it is no plain constant, the SPIR-V has the loop's body only once.
const uint GROUPS = QUADS == 0 ? 0 : 4;

// Lanes that share a word of the destination take neighbouring results, and the others lie a workgroup apart.
uvec4 indices_of_lanes(Traits destination) {
    uint together = QUADS == 0 ? max(4 / bytes_of(type_of(destination)), 1) : 1, threads = gl_WorkGroupSize.x;
    uvec4 later = together == 1 ? LANE : together == 2 ? LANE / 2 : uvec4(0);
    uvec4 in_workgroup = (later * threads + gl_LocalInvocationID.x) * together + LANE - later * together;
    return enter_box(4 * threads * workgroup_index() + in_workgroup);
}

// The lanes that are `pending` are to be written. Of tuples with one destination, only the last is.
Lanes follow_destination(Form form, Traits traits, uvec4 index) {
    uint count = next_word();
    bool side = !has(traits, INDICES_IN_FOURTH);
    // The results of one tuple, and the number of later tuples to look through, which the host keeps small.
    uvec2 duplicates = looks_up(form) ? next_pair() : uvec2(0);
    uint stage = cursor;
    Lanes own = start_lanes(index_on_side(COMPACT_DESTINATION, index), lessThan(index, uvec4(count)));
    apply_stage(form, side, own);
    uint after = cursor;
    for (uint later = 0; later < duplicates.y; later++) {
        cursor = stage;
        index += duplicates.x;
        Lanes other = start_lanes(index, lessThan(index, uvec4(count)));
        apply_stage(form, side, other);
        own.pending = both(own.pending, not(both(other.pending, equal(other.index, own.index))));
    }
    cursor = after;
    return own;
}

// Follows an operand's map. A lane whose index lies in another dispatch's window is no longer `written`.
Lanes follow(MapForm form, Traits traits, uvec4 index, inout bvec4 written) {
    uint stages = form >> STAGES_SHIFT;
    bool side = !has(traits, INDICES_IN_FOURTH);
    Lanes lanes = start_lanes(index_on_side(COMPACT_SOURCE, index), written);
    // As in `follow_map`.
    uint looped = stages == 0 ? next_word() : stages - 1;
    [[unroll]] for (uint stage = 0; stage < looped; stage++) apply_stage(stages == 0 ? form : without_lookup(form), side, lanes);
    if (stages != 0) apply_stage(form, side, lanes);
    written = both(written, not(lanes.elsewhere));
    lanes.index = mix(uvec4(0), lanes.index, lanes.pending);
    return lanes;
}

// Puts the lanes' fill values, which are of `type`, where they loaded nothing.
Elements or_fill(Elements elements, Lanes lanes, DType type) {
    return Elements(
        mix(lanes.fill_low & bits_of(type), elements.low, lanes.pending),
        bytes_of(type) == 8 ? mix(lanes.fill_high, elements.high, lanes.pending) : uvec4(0));
}

// The words of a group, which are at most four.
uvec4 load_group(Traits traits, uint at) {
    if (has(traits, COUNTS)) return 4 * at + LANE;
    uint words = bytes_of(type_of(traits)) * QUADS;
    if (words == 1) return load_words(traits, uvec4(at)).xxxx;
    if (has(traits, DATA_IN_THIRD)) return words == 2 ? third_pairs[at].xyxy : third_chunks[at];
    if (has(traits, DATA_IN_FOURTH)) return words == 2 ? fourth_pairs[at].xyxy : fourth_chunks[at];
    return words == 2 ? source_pair(at).xyxy : source_chunk(at);
}

uvec4 quad_of(uvec4 group, uint quad, DType type) {
    if (bytes_of(type) == 1) return uvec4(quad == 0 ? group.x : group.y) >> 8 * LANE & 0xff;
    return bytes_of(type) == 2 ? (quad == 0 ? group.xxyy : group.zzww) >> 16 * (LANE & 1) & 0xffff : group;
}

void set_quad(inout uvec4 group, uint quad, uvec4 elements, DType type) {
    uint word = elements.x | elements.y << 8 | elements.z << 16 | elements.w << 24;
    uvec2 pair = elements.xz | elements.yw << 16;
    uvec4 words = bytes_of(type) == 1 ? uvec4(word) : bytes_of(type) == 2 ? pair.xyxy : elements;
    group = quad == 0 ? words : bytes_of(type) == 1 ? uvec4(group.x, words.yzw) : uvec4(group.xy, words.zw);
}

void store_group(uint at, uvec4 group, DType type) {
    uint words = bytes_of(type) * QUADS;
    if (words == 1) destination_word(at) = group.x;
    if (words == 2) destination_pair(at) = group.xy;
    if (words == 4) destination_chunk(at) = group;
}

void store_bits(uint at, uint bits, uint mask) {
    if (mask == ~0u) {
        destination_word(at) = bits;
    } else if (mask != 0) {
        merge_word(at, bits, mask);
    }
}

// Neighbouring lanes that fill a word store it whole.
void store_each(uvec4 at, Elements elements, bvec4 written, DType type) {
    uint bytes = bytes_of(type), bits = 0, mask = 0;
    uvec4 word = at * bytes / 4, shift = at * bytes % 4 * 8;
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (bytes == 8) {
            if (written[lane]) destination_pair(at[lane]) = uvec2(elements.low[lane], elements.high[lane]);
        } else if (bytes == 4) {
            if (written[lane]) destination_word(at[lane]) = elements.low[lane];
        } else {
            uint own = written[lane] ? bits_of(type) << shift[lane] : 0;
            bits |= elements.low[lane] << shift[lane] & own;
            mask |= own;
            bool ends_word = lane == 3 || (lane == 1 && bytes == 2) || word[min(lane + 1, 3)] != word[lane];
            store_bits(word[lane], bits, ends_word ? mask : 0);
            bits = ends_word ? 0 : bits;
            mask = ends_word ? 0 : mask;
        }
    }
}
