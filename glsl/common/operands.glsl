// What a tier of a scatter's reduction reads: updates, or what the tier before has carried.
#include "common/stage.glsl"
#include "common/reduced.glsl"

// At the first tier an entry is (key, address of its updates); later, (key, number of operands).
layout(constant_id = 3) const bool FIRST_TIER = true;
// The form of the stages that locate a row or a column of values.
layout(constant_id = 5) const Form COLUMN_FORM = 0;

layout(binding = 0) readonly buffer ValueWords { uint value_words[]; };
layout(binding = 0) readonly buffer ValuePairs { uvec2 value_pairs[]; };
layout(binding = 0) readonly buffer ValueQuads { uvec4 value_quads[]; };

uvec4 load_value(uint at) {
    if (FIRST_TIER && IS_HALF) {
        return widen(QUADS ? split_halves(value_pairs[at]) : uvec4(value_words[at / 2] >> (at % 2 * 16) & 0xffff));
    }
    return QUADS ? value_quads[at] : DTYPE == I64 ? value_pairs[at].xyxy : uvec4(value_words[at]);
}

uint locate(uint column) {
    Lanes lanes = start_lanes(uvec4(column), bvec4(true));
    apply_stage(COLUMN_FORM, OF_SOURCE, lanes);
    return lanes.index.x;
}
