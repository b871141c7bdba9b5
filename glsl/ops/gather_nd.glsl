// gather_nd: an index is a coordinate, judged against its own axis on all 64 bits.
// Scatters address their destination by the same rule.

// The bits of a rule, which says how to read and treat an index.
EXPORT const uint INDICES_SIGNED = 1;
EXPORT const uint WRAP_NEGATIVE = 2;
EXPORT const uint CLAMP = 4;
// Above those lies the logarithm of an index's bytes.
EXPORT const uint INDEX_SIZE_SHIFT = 3;

// Four 64-bit integers. Vulkan does not guarantee such a type.
struct Indices {
    uvec4 low;
    uvec4 high;
};

bvec4 is_negative(Indices indices) {
    return lessThan(ivec4(indices.high), ivec4(0));
}

Indices select_indices(Indices otherwise, uvec2 value, bvec4 chosen) {
    return Indices(mix(otherwise.low, value.xxxx, chosen), mix(otherwise.high, value.yyyy, chosen));
}

// Applies the rule to indices into an axis of `length` > 0, and tells which are then in range.
bvec4 resolve_indices(inout Indices indices, uvec2 length, uint rule) {
    if ((rule & WRAP_NEGATIVE) != 0) {
        Indices turn = select_indices(Indices(uvec4(0), uvec4(0)), length, is_negative(indices));
        uvec4 carry;
        indices.low = uaddCarry(indices.low, turn.low, carry);
        indices.high += turn.high + carry;
    }
    bvec4 in_range = either(
        lessThan(indices.high, length.yyyy),
        both(equal(indices.high, length.yyyy), lessThan(indices.low, length.xxxx)));
    if ((rule & CLAMP) == 0) return in_range;

    bvec4 negative = is_negative(indices);
    uvec2 last = uvec2(length.x - 1, length.y - uint(length.x == 0));
    indices = select_indices(select_indices(indices, last, not(in_range)), uvec2(0), negative);
    return bvec4(true);
}

// Makes coordinates relative to the part of the axis that this dispatch sees, and tells which lie in it.
bvec4 enter_window(inout Indices indices, uvec2 first, uint count) {
    uvec4 borrow;
    indices.low = usubBorrow(indices.low, first.xxxx, borrow);
    return both(equal(indices.high, first.y + borrow), lessThan(indices.low, uvec4(count)));
}
