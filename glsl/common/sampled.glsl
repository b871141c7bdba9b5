// The body of the sampling kernels. Each lane takes a pixel: it reads a source at a point or through a filter, converts
// the result, and stores it. `sample/mod.rs` writes the parameters.
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "common/coefficients.glsl"
#include "ops/resize.glsl"
#include "common/texels.glsl"
#include "common/taps.glsl"
#include "common/pixel_stores.glsl"

layout(constant_id = 6) const MapForm SCALE_FORM = 0;
layout(constant_id = 7) const MapForm SHIFT_FORM = 0;
// A position counts the results along the two resized axes, row by row. Without a resize there is none.
layout(constant_id = 8) const MapForm POSITION_FORM = 0;
layout(constant_id = 13) const Traits POSITION_TRAITS = 0;
layout(constant_id = 9) const MapForm BOX_FORM = 0;
layout(constant_id = 11) const Traits BOX_TRAITS = 0;

// Its low bits are the filter, and `taps.glsl` has more of its flags.
layout(constant_id = 14) const Traits SAMPLING = 0;
// Two bits each for the taps along the rows and the columns: 1, 2, or 0 if that is a parameter.
EXPORT const uint TAPS_SHIFT = 2;
// The four lanes are neighbours in one row.
EXPORT const uint IN_ONE_ROW = 1 << 6;
// The filter's result is rounded to a type, which lies above all the flags.
EXPORT const uint ROUNDS_RESULT = 1 << 7;
EXPORT const uint RESULT_TYPE_SHIFT = 20;

struct Operand {
    Traits traits;
    Lanes lanes;
    uint channel_stride;
};

Operand next_operand(MapForm form, Traits traits, uvec4 index, inout bvec4 written) {
    Operand own = Operand(traits, start_lanes(uvec4(0), written), 0);
    if (has(traits, IS_TENSOR)) {
        own.channel_stride = next_word();
        bool is_in_step = has(traits, IN_STEP | ONE_FOR_ALL_LANES);
        uint step = has(traits, IN_STEP) ? next_word() : 0;
        bvec4 is_ours = is_in_step ? written.xxxx : written;
        own.lanes = follow(form, traits, is_in_step ? index.xxxx : index, is_ours);
        own.lanes.index += mix(uvec4(0), step * LANE, own.lanes.pending);
        written = both(written, is_ours);
    }
    return own;
}

vec4 load_floats(Operand operand, uint offset) {
    DType type = type_of(operand.traits);
    Elements loaded = load_each(operand.traits, operand.lanes.index + mix(uvec4(0), uvec4(offset), operand.lanes.pending));
    return widen_to_f32(or_fill(loaded, operand.lanes, type).low, type);
}

vec4 coefficient_of(Operand operand, float number, uint channel) {
    return has(operand.traits, IS_TENSOR) ? load_floats(operand, channel * operand.channel_stride) : vec4(number);
}

struct Resize {
    ResizedAxis rows;
    ResizedAxis columns;
    Divisor row_length;
    // What a sample outside its axis gives.
    float outside;
};

// One position along an axis, for each lane.
struct Tap {
    uvec4 offset;
    // It is 0 outside the axis.
    vec4 weight;
    bvec4 is_in_window;
};

Tap tap_of(Filter kind, vec2 shape, ResizedAxis axis, Footprint footprint, uint nth) {
    ivec4 position = footprint.first + int(nth), nearest = clamp(position, axis.window.x, axis.window.y);
    vec4 weight = axis.taps == 1 ? vec4(1) : weight_of(kind, shape, footprint, nth);
    return Tap(uvec4(nearest) * axis.stride, mix(vec4(0), weight, lessThan(uvec4(position), uvec4(axis.size))), equal(position, nearest));
}

void sample_pixels(Source source, Resize resize, Operand x, Operand position, Operand box, bvec4 pending, inout Elements samples[4]) {
    Traits sampling = source.sampling;
    bool resizes = has(position.traits, IS_TENSOR), has_boxes = has(box.traits, IS_TENSOR);
    uvec4 row = has(sampling, IN_ONE_ROW) ? position.lanes.index.xxxx : position.lanes.index;
    uvec4 column = divmod(row, resize.row_length) + (has(sampling, IN_ONE_ROW) ? LANE : uvec4(0));
    Footprint down = footprint_of(resize.rows, row), across = footprint_of(resize.columns, column);
    bvec4 inside = bvec4(true);
    if (has_boxes) {
        down = footprint_in_box(resize.rows, row, load_floats(box, 0), load_floats(box, 2), inside);
        across = footprint_in_box(resize.columns, column, load_floats(box, 1), load_floats(box, 3), inside);
    }

    Filter kind = sampling & 3;
    bool blends = kind != Nearest;
    // Adding this changes nothing, not even a zero's sign, so one tap gives what `nearest` does.
    vec4 nothing = uintBitsToFloat(uvec4(F32_SIGN));
    precise vec4 sums[4] = {nothing, nothing, nothing, nothing}, total = vec4(0);
    [[unroll]] for (uint nth_row = 0; nth_row < resize.rows.taps; nth_row++) {
        Tap above = tap_of(kind, has_boxes ? vec2(1, 0) : resize.rows.shape, resize.rows, down, nth_row);
        [[unroll]] for (uint nth_column = 0; nth_column < resize.columns.taps; nth_column++) {
            Tap beside = tap_of(kind, has_boxes ? vec2(1, 0) : resize.columns.shape, resize.columns, across, nth_column);
            uvec4 address = x.lanes.index + (resizes ? above.offset + beside.offset : uvec4(0));
            precise vec4 weight = above.weight * beside.weight;
            // An infinity with no weight must not make a NaN.
            bvec4 counts = both(notEqual(weight, vec4(0)), both(above.is_in_window, beside.is_in_window));
            total += weight;
            mat4 fetched;
            [[unroll]] for (uint channel = 0; channel < CHANNELS; channel++) {
                samples[channel] = load_tap(source, address + channel * x.channel_stride, pending, channel, fetched);
                sums[channel] += mix(nothing, weight * uintBitsToFloat(samples[channel].low), counts);
            }
        }
    }
    [[unroll]] for (uint channel = 0; channel < CHANNELS; channel++) {
        vec4 value = blends ? mix(vec4(resize.outside), sums[channel] / total, inside) : uintBitsToFloat(samples[channel].low);
        if (has(sampling, ROUNDS_RESULT)) value = round_to(value, sampling >> RESULT_TYPE_SHIFT);
        if (has(sampling, COMPUTES)) samples[channel].low = floatBitsToUint(value);
    }
}

Resize next_resize(Traits sampling, bool resizes, inout uvec4 first_address) {
    ResizedAxis whole = ResizedAxis(uvec3(0), uvec3(0), 1, 1, ivec2(0), 0, vec2(0));
    Resize own = Resize(whole, whole, Divisor(1, 1), 0);
    if (resizes) {
        first_address += next_word();
        own.rows = next_resized_axis();
        own.columns = next_resized_axis();
        own.row_length = next_divisor();
        own.outside = uintBitsToFloat(next_word());
    }
    uvec2 taps = uvec2(sampling) >> uvec2(TAPS_SHIFT, TAPS_SHIFT + 2) & 3;
    if (taps.x != 0) own.rows.taps = taps.x;
    if (taps.y != 0) own.columns.taps = taps.y;
    return own;
}

void main() {
    Traits to = next_traits(DESTINATION_TRAITS), sampling = next_traits(SAMPLING);
    Destination destination = next_destination(to);
    uvec4 index = indices_of_pixels(destination);
    Lanes places = follow_destination(DESTINATION_FORM, to, index);
    bvec4 written = places.pending;
    Operand x = next_operand(X_FORM, next_traits(X_TRAITS), index, written);
    Operand position = next_operand(POSITION_FORM, next_traits(POSITION_TRAITS), index, written);
    Operand box = next_operand(BOX_FORM, next_traits(BOX_TRAITS), index, written);
    Coefficients given = next_coefficients();
    Operand scale = next_operand(SCALE_FORM, given.scale_traits, index, written);
    Operand shift = next_operand(SHIFT_FORM, given.shift_traits, index, written);
    Resize resize = next_resize(sampling, has(position.traits, IS_TENSOR), x.lanes.index);
    Source source = next_source(sampling, x.traits);

    // Positions have all the borders, so `x` need not test them too.
    Lanes fills = has(position.traits, IS_TENSOR) ? position.lanes : x.lanes;
    Elements results[4];
    [[unroll]] for (uint channel = 0; channel < CHANNELS; channel++) results[channel] = Elements(uvec4(0), uvec4(0));
    bvec4 pending = both(fills.pending, written);
    if (any(pending)) sample_pixels(source, resize, x, position, box, pending, results);

    DType from = held_type(source);
    [[unroll]] for (uint channel = 0; channel < CHANNELS; channel++) {
        Elements elements = has(x.traits, FILLS_FIRST) ? or_fill(results[channel], fills, from) : results[channel];
        if (ARITHMETIC != Cast || from != destination.type) {
            vec4 factor = factor_of(ARITHMETIC, coefficient_of(scale, given.scale, channel));
            elements = convert(ARITHMETIC, elements, from, destination.type, factor, coefficient_of(shift, given.shift, channel), given.range);
        }
        results[channel] = has(x.traits, FILLS_FIRST) ? elements : or_fill(elements, fills, destination.type);
    }
    store_pixels(destination, places.index, results, written);
}
