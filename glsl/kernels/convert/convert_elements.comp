#version 450
// A cast, an affine map, or quantising or dequantising, between any map and any destination, with masks before or
// after it. Each lane takes a group.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "common/coefficients.glsl"
#include "common/masks.glsl"

layout(constant_id = 6) const MapForm SCALE_FORM = 0;
layout(constant_id = 7) const MapForm SHIFT_FORM = 0;

struct Coefficient {
    Traits traits;
    Lanes lanes;
    // One for each lane, unless it advances within a group.
    vec4 values;
};

Coefficient next_coefficient(MapForm form, Traits traits, float number, uvec4 index, inout bvec4 written) {
    Coefficient own = Coefficient(traits, start_lanes(index, written), vec4(number));
    if (has(traits, IS_TENSOR)) own.lanes = follow(form, traits, index, written);
    if (has(traits, IS_TENSOR) && !has(traits, ADVANCES)) {
        DType type = type_of(traits);
        own.values = widen_to_f32(or_fill(load_each(traits, own.lanes.index), own.lanes, type).low, type);
    }
    return own;
}

uvec4 group_or_fill(uvec4 group, Lanes lanes, uint lane) {
    return lanes.pending[lane] ? group : uvec4(lanes.fill_low[lane]);
}

uvec4 load_advancing(Coefficient own, uint lane) {
    return has(own.traits, ADVANCES) ? group_or_fill(load_group(own.traits, own.lanes.index[lane]), own.lanes, lane) : uvec4(0);
}

vec4 values_of(Coefficient own, uvec4 group, uint quad) {
    return widen_to_f32(quad_of(group, quad, type_of(own.traits)), type_of(own.traits));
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
    Coefficient scale = next_coefficient(SCALE_FORM, given.scale_traits, given.scale, index, written);
    Coefficient shift = next_coefficient(SHIFT_FORM, given.shift_traits, given.shift, index, written);
    vec4 factors = factor_of(ARITHMETIC, scale.values);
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

    if (QUADS == 0) each = converted(each, from, to, factors, shift.values, given.range);
    if (QUADS == 0 && !fills_first) each = or_fill(each, x, to);
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        uvec4 scales = load_advancing(scale, lane), shifts = load_advancing(shift, lane), results = uvec4(0);
        [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
            vec4 factor = has(scale.traits, ADVANCES) ? factor_of(ARITHMETIC, values_of(scale, scales, quad)) : vec4(factors[lane]);
            vec4 added = has(shift.traits, ADVANCES) ? values_of(shift, shifts, quad) : vec4(shift.values[lane]);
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
