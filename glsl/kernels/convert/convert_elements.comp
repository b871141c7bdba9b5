#version 450
// A cast, an affine map, or quantising or dequantising, between any map and any destination, with masks before or
// after it. Each lane takes a group.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "common/grouped_operand.glsl"
#include "common/coefficients.glsl"
#include "common/masks.glsl"

layout(constant_id = 6) const MapForm SCALE_FORM = 0;
layout(constant_id = 7) const MapForm SHIFT_FORM = 0;

// A scale's or a shift's. A number is an f32 already.
vec4 values_of(GroupedOperand own, uvec4 elements) {
    return has(own.traits, IS_TENSOR) ? widen_to_f32(elements, type_of(own.traits)) : uintBitsToFloat(elements);
}

// A mask alone must keep every bit, even of a NaN.
Elements converted(Elements x, DType from, DType to, vec4 factor, vec4 shift, vec2 range) {
    return ARITHMETIC == Cast && from == to ? x : convert(ARITHMETIC, x, from, to, factor, shift, range);
}

void main() {
    Traits destination = next_traits(DESTINATION_TRAITS), source = next_traits(X_TRAITS);
    DType from = type_of(source), to = type_of(destination);
    uvec4 index = indices_of_lanes(destination);
    Lanes places = follow_destination(DESTINATION_FORM, destination, index);
    bvec4 written = places.pending;
    Lanes x = follow(X_FORM, source, index, written);
    Coefficients given = next_coefficients();
    GroupedOperand scale = next_grouped_operand(SCALE_FORM, given.scale_traits, uvec2(floatBitsToUint(given.scale), 0), index, written);
    GroupedOperand shift = next_grouped_operand(SHIFT_FORM, given.shift_traits, uvec2(floatBitsToUint(given.shift), 0), index, written);
    vec4 factors = factor_of(ARITHMETIC, values_of(scale, scale.each.low)), addends = values_of(shift, shift.each.low);
    bool fills_first = has(source, FILLS_FIRST);

    // With no groups, each lane has one element.
    Elements each = Elements(uvec4(0), uvec4(0));
    uvec4 groups[4] = uvec4[](uvec4(0), uvec4(0), uvec4(0), uvec4(0));
    if (QUADS == 0) each = load_each(source, x.index);
    if (QUADS == 0 && fills_first) each = or_fill(each, x, from);
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        uvec4 group = load_group(source, x.index[lane]);
        groups[lane] = fills_first ? group_or_fill(group, x, lane) : group;
    }
    if (EARLY_MASKS != 0) apply_masks(true, from, index, written, each, groups);

    if (QUADS == 0) each = converted(each, from, to, factors, addends, given.range);
    if (QUADS == 0 && !fills_first) each = or_fill(each, x, to);
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        uvec4 scales = load_advancing(scale, lane), shifts = load_advancing(shift, lane), results = uvec4(0);
        [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
            vec4 factor = vec4(factors[lane]), added = vec4(addends[lane]);
            if (has(scale.traits, ADVANCES)) factor = factor_of(ARITHMETIC, values_of(scale, elements_of(scale, scales, lane, quad)));
            if (has(shift.traits, ADVANCES)) added = values_of(shift, elements_of(shift, shifts, lane, quad));
            Elements elements = Elements(quad_of(groups[lane], quad, from), uvec4(0));
            set_quad(results, quad, converted(elements, from, to, factor, added, given.range).low, to);
        }
        groups[lane] = fills_first ? results : group_or_fill(results, x, lane);
    }
    if (LATE_MASKS != 0) apply_masks(false, to, index, written, each, groups);

    if (QUADS == 0) store_each(places.index, each, written, to);
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        if (written[lane]) store_group(places.index[lane], groups[lane], to);
    }
}
