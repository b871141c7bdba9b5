// What a tier of a scatter's reduction reads: updates, or what the tier before has carried.
#include "common/stage.glsl"
#include "common/reduced.glsl"

// At the first tier an entry is (key, address of its updates); later, (key, number of operands).
layout(constant_id = 3) const bool FIRST_TIER = true;
// The form of the stages that locate a row or a column of values.
layout(constant_id = 5) const Form COLUMN_FORM = 0;

// Whether each row of the updates has a weight. Their type may then be another float than the result's.
layout(constant_id = 6) const bool WEIGHTED = false;
layout(constant_id = 7) const DType VALUE_DTYPE = F32;

layout(binding = 0) readonly buffer ValueWords { uint value_words[]; };
layout(binding = 0) readonly buffer ValuePairs { uvec2 value_pairs[]; };
layout(binding = 0) readonly buffer ValueQuads { uvec4 value_quads[]; };

uvec4 load_value(uint at) {
    if (FIRST_TIER && (VALUE_DTYPE == F16 || VALUE_DTYPE == BF16)) {
        uvec4 halves = QUADS ? split_halves(value_pairs[at]) : uvec4(value_words[at / 2] >> (at % 2 * 16) & 0xffff);
        return VALUE_DTYPE == F16 ? widen_f16(halves) : widen_bf16(halves);
    }
    return QUADS ? value_quads[at] : DTYPE == I64 ? value_pairs[at].xyxy : uvec4(value_words[at]);
}

// The product is rounded to the result's type, as if it had been stored.
uvec4 weigh(uvec4 value, uint weight) {
    precise vec4 product = uintBitsToFloat(value) * uintBitsToFloat(weight);
    return widen(narrow(floatBitsToUint(product)));
}

uint locate(uint column) {
    Lanes lanes = start_lanes(uvec4(column), bvec4(true));
    apply_stage(COLUMN_FORM, OF_SOURCE, lanes);
    return lanes.index.x;
}
