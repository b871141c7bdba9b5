#version 450
// `where` and `triangle`: one of two operands for each element. The map of `x` gives a condition, or for a triangle, how
// far a column lies beyond its row. Each lane takes a group of four.
#include "common/kernel.glsl"
#include "common/converted.glsl"
#include "ops/any_cast.glsl"

layout(constant_id = 6) const MapForm CHOSEN_FORM = 0;
layout(constant_id = 7) const Traits CHOSEN_TRAITS = 0;
// What is taken otherwise, or a triangle's diagonal. Either may be a number instead.
layout(constant_id = 8) const MapForm OTHER_FORM = 0;
layout(constant_id = 9) const Traits OTHER_TRAITS = 0;
layout(constant_id = 10) const bool IS_TRIANGLE = false;

struct Operand {
    Traits traits;
    Lanes lanes;
};

DType to;
uvec2 value;
// A triangle's `x` is 0 in its bottom left corner, and this on the main diagonal.
int main_diagonal, diagonal;
bool is_upper;

// The elements of one lane's group, or with no groups, one for each lane.
Elements load(Operand own, uint lane) {
    DType type = type_of(own.traits);
    Lanes lanes = own.lanes;
    if (QUADS == 0) return or_fill(load_each(own.traits, lanes.index), lanes, type);
    lanes = Lanes(uvec4(lanes.index[lane]), bvec4(lanes.pending[lane]), bvec4(false), uvec4(lanes.fill_low[lane]), uvec4(lanes.fill_high[lane]));
    Elements loaded;
    if (!has(own.traits, ADVANCES)) loaded = load_each(own.traits | ONE_FOR_ALL_LANES, lanes.index);
    else if (has(own.traits, COUNTS)) loaded = Elements(lanes.index + LANE, uvec4(0));
    else loaded = Elements(quad_of(load_group(own.traits, lanes.index.x), 0, type), uvec4(0));
    return or_fill(loaded, lanes, type);
}

Elements as_results(Elements elements, Traits traits) {
    return type_of(traits) == to ? elements : cast_between(elements, type_of(traits), to);
}

// A diagonal that does not fit a word lies outside the matrix either way.
ivec4 saturated(Elements number, DType type) {
    number = extend_integers(number, type);
    bvec4 is_negative = both(bvec4(is_signed_integer(type)), lessThan(ivec4(number.high), ivec4(0)));
    bvec4 fits = both(equal(ivec4(number.high), ivec4(number.low) >> 31), equal(is_negative, lessThan(ivec4(number.low), ivec4(0))));
    return mix(mix(ivec4(0x7fffffff), ivec4(-0x7fffffff), is_negative), ivec4(number.low), fits);
}

Elements choose(Operand x, Operand chosen, Operand other, uint lane) {
    uvec4 condition = load(x, lane).low;
    Elements otherwise = Elements(uvec4(value.x & bits_of(to)), value.yyyy);
    bvec4 holds = notEqual(condition, uvec4(0));
    if (IS_TRIANGLE) {
        ivec4 limit = has(other.traits, IS_TENSOR) ? saturated(load(other, lane), type_of(other.traits)) : ivec4(diagonal);
        ivec4 beyond = ivec4(condition) - main_diagonal;
        holds = is_upper ? greaterThanEqual(beyond, limit) : lessThanEqual(beyond, limit);
    } else if (has(other.traits, IS_TENSOR)) {
        otherwise = as_results(load(other, lane), other.traits);
    }
    Elements taken = as_results(load(chosen, lane), chosen.traits);
    return Elements(mix(otherwise.low, taken.low, holds), mix(otherwise.high, taken.high, holds));
}

void main() {
    Traits destination = next_traits(DESTINATION_TRAITS);
    Operand x, chosen, other;
    x.traits = next_traits(X_TRAITS);
    to = type_of(destination);
    uvec4 index = indices_of_lanes(destination);
    Lanes places = follow_destination(DESTINATION_FORM, destination, index);
    bvec4 written = places.pending;
    x.lanes = follow(X_FORM, x.traits, index, written);
    chosen.traits = next_traits(CHOSEN_TRAITS);
    other.traits = next_traits(OTHER_TRAITS);
    value = next_pair();
    main_diagonal = int(next_word());
    diagonal = int(next_word());
    is_upper = next_word() != 0;
    other.lanes = chosen.lanes = follow(CHOSEN_FORM, chosen.traits, index, written);
    if (has(other.traits, IS_TENSOR)) other.lanes = follow(OTHER_FORM, other.traits, index, written);

    // A border that a later op has added shows in the lanes of `x`.
    bool has_own_fills = has(x.traits, FILLS_FIRST);
    if (QUADS == 0) {
        Elements results = choose(x, chosen, other, 0);
        store_each(places.index, has_own_fills ? results : or_fill(results, x.lanes, to), written, to);
    }
    uvec4 groups[4];
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        groups[lane] = uvec4(0);
        set_quad(groups[lane], 0, choose(x, chosen, other, lane).low, to);
    }
    [[unroll]] for (uint lane = 0; lane < GROUPS; lane++) {
        bool is_result = has_own_fills || x.lanes.pending[lane];
        if (written[lane]) store_group(places.index[lane], is_result ? groups[lane] : uvec4(x.lanes.fill_low[lane]), to);
    }
}
