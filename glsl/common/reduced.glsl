// Where a finished reduction goes: the destination, or running totals if more updates will follow.
#include "common/chunk.glsl"
#include "ops/scatter_nd.glsl"

// Whether an invocation reduces four neighbouring, aligned elements rather than one. Never for i64.
layout(constant_id = 2) const bool QUADS = false;

layout(binding = 1) buffer DestinationPairs { uvec2 destination_pairs[]; };

// A total is its value and then its number of operands.
const uint VALUE_WORDS = QUADS ? 4 : DTYPE == I64 ? 2 : 1;
const uint TOTAL_WORDS = VALUE_WORDS + 1;

uvec4 split_halves(uvec2 words) {
    return words.xxyy >> uvec4(0, 16, 0, 16) & 0xffff;
}

uvec4 load_base(uint at) {
    if (QUADS) return IS_HALF ? split_halves(destination_pair(at)) : destination_chunk(at);
    if (DTYPE == I64) return destination_pair(at).xyxy;
    if (!IS_HALF) return uvec4(destination_word(at));
    // The word's other half may be being merged, so the load has to be atomic too.
    return uvec4(atomicOr(destination_word(at / 2), 0) >> (at % 2 * 16) & 0xffff);
}

void store_result(uint at, uvec4 value) {
    if (QUADS && IS_HALF) {
        destination_pair(at) = value.xz | value.yw << 16;
    } else if (QUADS) {
        destination_chunk(at) = value;
    } else if (DTYPE == I64) {
        destination_pair(at) = value.xy;
    } else if (IS_HALF) {
        merge_word(at / 2, value.x << (at % 2 * 16), 0xffffu << (at % 2 * 16));
    } else {
        destination_word(at) = value.x;
    }
}

void finish(Reduce reduction, bool include_base, uint at, Partial total) {
    if (include_base) total = combine(reduction, Partial(widen(load_base(at)), 1), total);
    store_result(at, narrow(conclude(reduction, total)));
}

void add_to_totals(Reduce reduction, uint at, Partial partial) {
    uint first = at * TOTAL_WORDS;
    Partial total = Partial(uvec4(0), destination_word(first + VALUE_WORDS));
    [[unroll]] for (uint word = 0; word < VALUE_WORDS; word++) total.value[word] = destination_word(first + word);
    total = combine(reduction, total, partial);
    [[unroll]] for (uint word = 0; word < VALUE_WORDS; word++) destination_word(first + word) = total.value[word];
    destination_word(first + VALUE_WORDS) = total.operands;
}
