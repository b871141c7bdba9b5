// `where` and `triangle`, on the elements that an invocation holds. `convert/masks.rs` writes the parameters.

// How many masks come before the conversion's arithmetic, and how many after.
layout(constant_id = 8) const uint EARLY_MASKS = 0;
layout(constant_id = 9) const uint LATE_MASKS = 0;
// In place of such a count, it makes the count and the masks' traits parameters.
EXPORT const uint ANY_MASKS = 255;

// A mask has a condition, and perhaps one other operand. Their traits share a word.
EXPORT const uint OTHER_TRAITS_SHIFT = 16;
layout(constant_id = 10) const uint FIRST_TRAITS = 0;
layout(constant_id = 11) const uint SECOND_TRAITS = 0;
layout(constant_id = 12) const uint THIRD_TRAITS = 0;
// All masks have the same forms. Drivers unroll inner loops first, so one that depended on the mask would not be constant in time.
layout(constant_id = 13) const MapForm CONDITION_FORM = 0;
layout(constant_id = 14) const MapForm OTHER_FORM = 0;

struct Mask {
    GroupedOperand condition, other;
    bool is_triangle, keeps_above;
    int origin;
    ivec4 limits;
};

// A diagonal that does not fit a word lies outside the matrix either way.
ivec4 saturated(Elements number, DType type) {
    number = extend_integers(number, type);
    bvec4 is_negative = both(bvec4(is_signed_integer(type)), lessThan(ivec4(number.high), ivec4(0)));
    bvec4 fits = both(equal(ivec4(number.high), ivec4(number.low) >> 31), equal(is_negative, lessThan(ivec4(number.low), ivec4(0))));
    return mix(mix(ivec4(0x7fffffff), ivec4(-0x7fffffff), is_negative), ivec4(number.low), fits);
}

Mask next_mask(uint number, DType type, uvec4 index, inout bvec4 written) {
    uint traits = LATE_MASKS == ANY_MASKS ? next_word() : number == 0 ? FIRST_TRAITS : number == 1 ? SECOND_TRAITS : THIRD_TRAITS;
    uvec2 value = next_pair() & uvec2(bits_of(type), bytes_of(type) == 8 ? ~0u : 0), threshold = next_pair();
    Mask own;
    own.keeps_above = next_word() != 0;
    own.origin = int(threshold.x);
    own.limits = ivec4(threshold.y);
    own.is_triangle = type_of(traits) != Bool;
    own.condition = next_grouped_operand(CONDITION_FORM, traits & 0xffff, uvec2(0), index, written);
    own.other = next_grouped_operand(OTHER_FORM, traits >> OTHER_TRAITS_SHIFT, value, index, written);
    if (own.is_triangle && has(own.other.traits, IS_TENSOR)) {
        own.limits = saturated(own.other.each, type_of(own.other.traits));
        own.other = GroupedOperand(0, own.other.lanes, Elements(value.xxxx, value.yyyy));
    }
    return own;
}

// What a mask puts in may be stored as another float, or counted. Either way an f32 holds it exactly.
uvec4 as_results(uvec4 x, DType stored, DType type) {
    return is_float(type) ? narrow_f32(widen_to_f32(x, stored), type) : x;
}

// Elements that `has_condition` leaves out lie in the border of a later op.
Elements masked(Mask mask, Elements x, uvec4 condition, bvec4 has_condition, ivec4 limits, Elements other, DType type, bool is_early) {
    ivec4 place = ivec4(condition) - mask.origin;
    bvec4 replaces = mask.keeps_above ? lessThan(place, limits) : greaterThan(place, limits);
    if (!has(mask.condition.traits, FILLS_FIRST)) replaces = both(replaces, has_condition);
    DType stored = type_of(mask.other.traits);
    if (!is_early && has(mask.other.traits, IS_TENSOR) && stored != type) other.low = as_results(other.low, stored, type);
    return Elements(mix(x.low, other.low, replaces), mix(x.high, other.high, replaces));
}

// Masks `each`, or if there are groups, those. Their elements are of `type`.
void apply_masks(bool is_early, DType type, uvec4 index, inout bvec4 written, inout Elements each, inout uvec4 groups[4]) {
    uint count = LATE_MASKS == ANY_MASKS ? next_word() : is_early ? EARLY_MASKS : LATE_MASKS;
    [[unroll]] for (uint at = 0; at < count; at++) {
        Mask mask = next_mask(is_early ? at : EARLY_MASKS + at, type, index, written);
        bvec4 has_condition = mask.condition.lanes.pending;
        if (QUADS == 0) each = masked(mask, each, mask.condition.each.low, has_condition, mask.limits, mask.other.each, type, is_early);
        [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
            uvec4 conditions = load_advancing(mask.condition, lane), others = load_advancing(mask.other, lane), results = uvec4(0);
            [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
                Elements x = Elements(quad_of(groups[lane], quad, type), uvec4(0));
                Elements other = Elements(elements_of(mask.other, others, lane, quad), uvec4(0));
                uvec4 condition = elements_of(mask.condition, conditions, lane, quad);
                x = masked(mask, x, condition, bvec4(has_condition[lane]), ivec4(mask.limits[lane]), other, type, is_early);
                set_quad(results, quad, x.low, type);
            }
            groups[lane] = results;
        }
    }
}
