// An operand beside `x`, which is a number or a tensor: a scale, a shift, or one of a mask's.

struct GroupedOperand {
    Traits traits;
    Lanes lanes;
    // One for each lane, unless it advances within a group.
    Elements each;
};

GroupedOperand next_grouped_operand(MapForm form, Traits traits, uvec2 number, uvec4 index, inout bvec4 written) {
    GroupedOperand own = GroupedOperand(traits, start_lanes(index, written), Elements(number.xxxx, number.yyyy));
    if (has(traits, IS_TENSOR)) own.lanes = follow(form, traits, index, written);
    if (has(traits, IS_TENSOR) && !has(traits, ADVANCES)) {
        own.each = or_fill(load_each(traits, own.lanes.index), own.lanes, type_of(traits));
    }
    return own;
}

uvec4 group_or_fill(uvec4 group, Lanes lanes, uint lane) {
    return lanes.pending[lane] ? group : uvec4(lanes.fill_low[lane]);
}

// A lane's group, if the operand has an element in memory for each result.
uvec4 load_advancing(GroupedOperand own, uint lane) {
    if (!has(own.traits, ADVANCES) || has(own.traits, COUNTS)) return uvec4(0);
    return group_or_fill(load_group(own.traits, own.lanes.index[lane]), own.lanes, lane);
}

// `group` is from `load_advancing`.
uvec4 elements_of(GroupedOperand own, uvec4 group, uint lane, uint quad) {
    if (!has(own.traits, ADVANCES)) return uvec4(own.each.low[lane]);
    DType type = type_of(own.traits);
    if (has(own.traits, COUNTS)) return group_or_fill(own.lanes.index[lane] + 4 * quad + LANE, own.lanes, lane) & bits_of(type);
    return quad_of(group, quad, type);
}
