// A scatter's updates one element at a time, in no order. `scatter/updates.rs` writes the parameters.
#include "common/stage.glsl"
#include "ops/scatter_nd.glsl"

layout(constant_id = 2) const Reduce REDUCTION = Sum;
layout(constant_id = 3) const Form ADDRESS_FORM = 0;
layout(constant_id = 4) const Form VALUE_FORM = 0;

layout(binding = 0) readonly buffer ValueWords { uint value_words[]; };

// Four updates. 16-bit floats are widened, and only an i64 has a high word.
struct Updates {
    bvec4 exists;
    uvec4 address;
    uvec4 low;
    uvec4 high;
};

uvec4 load_words(uvec4 at) {
    return uvec4(value_words[at.x], value_words[at.y], value_words[at.z], value_words[at.w]);
}

// The cursor is put back for the next four.
Updates load_updates(uvec4 index) {
    uint start = cursor;
    Lanes to = start_lanes(index, lessThan(index, uvec4(next_word())));
    apply_stage(ADDRESS_FORM, OF_DESTINATION, to);
    Lanes from = start_lanes(index, bvec4(true));
    apply_stage(VALUE_FORM, OF_SOURCE, from);
    cursor = start;

    uvec4 at = mix(uvec4(0), from.index, to.pending);
    if (DTYPE == I64) return Updates(to.pending, to.index, load_words(2 * at), load_words(2 * at + 1));
    uvec4 bits = IS_HALF ? widen(load_words(at / 2) >> (at % 2 * 16) & 0xffff) : load_words(at);
    return Updates(to.pending, to.index, bits, uvec4(0));
}

// Four updates for each invocation, a workgroup's width apart.
uvec4 spread(uint group) {
    return (4 * group + LANE) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
}
