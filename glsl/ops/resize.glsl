// resize and crop_resize: which positions of an axis a result reads, and with what weights. `map/filter.rs` has the
// same in numbers that the host works out.

EXPORT const Filter Nearest = 0;
EXPORT const Filter Linear = 1;
EXPORT const Filter Cubic = 2;
EXPORT const Filter Area = 3;

struct ResizedAxis {
    // Result `i` has its first tap at `start + i * step`, rounded down. Each is a whole part and two words of fraction.
    uvec3 start;
    uvec3 step;
    uint taps;
    uint size;
    // The first and the last position that this dispatch may read.
    ivec2 window;
    uint stride;
    // A filter's argument is `distance * x + y`. For `Area`, `x` is the width of a result.
    vec2 shape;
};

ResizedAxis next_resized_axis() {
    ResizedAxis axis;
    axis.start.x = next_word();
    axis.start.yz = next_pair();
    axis.step.x = next_word();
    axis.step.yz = next_pair();
    axis.taps = next_word();
    axis.size = next_word();
    axis.window = ivec2(next_pair());
    axis.stride = next_word();
    axis.shape = uintBitsToFloat(next_pair());
    return axis;
}

// For each lane, its first tap, and how far past that its position lies.
struct Footprint {
    ivec4 first;
    vec4 fraction;
};

// Integers keep `nearest` exact on an axis of any length.
Footprint footprint_of(ResizedAxis axis, uvec4 index) {
    uvec4 whole, high, from_low, low, low_carry, first_carry, second_carry;
    umulExtended(index, axis.step.yyyy, whole, high);
    umulExtended(index, axis.step.zzzz, from_low, low);
    uaddCarry(low, axis.start.zzzz, low_carry);
    high = uaddCarry(uaddCarry(high, axis.start.yyyy, first_carry), from_low + low_carry, second_carry);
    whole += index * axis.step.x + axis.start.x + first_carry + second_carry;
    return Footprint(ivec4(whole), vec4(ivec4(high >> 8)) * (1.0 / (1 << 24)));
}

// The same within a box, for which `shape.x` is one over the number of results. A lane outside the axis is no longer `inside`.
Footprint footprint_in_box(ResizedAxis axis, uvec4 index, vec4 low, vec4 high, inout bvec4 inside) {
    precise vec4 at = low + (vec4(ivec4(index)) + 0.5) * ((high - low) * axis.shape.x);
    // As bits, a negative number and a NaN both exceed any length.
    uvec4 bits = floatBitsToUint(at);
    bits = mix(bits, uvec4(0), equal(bits, uvec4(F32_SIGN)));
    bvec4 is_within = lessThan(bits, floatBitsToUint(vec4(axis.size)));
    inside = both(inside, is_within);
    vec4 centred = uintBitsToFloat(mix(uvec4(0), bits, is_within)) - 0.5, first = floor(centred);
    return Footprint(ivec4(first), centred - first);
}

vec4 weight_of(Filter kind, vec2 shape, Footprint footprint, uint tap) {
    // Two neighbours work out the edge between them alike, so their overlaps add up.
    precise vec4 from = float(tap) - footprint.fraction, to = float(tap + 1) - footprint.fraction;
    if (kind == Area) return max(min(to, shape.x) - max(from, 0), 0);
    precise vec4 x = abs(from * shape.x + shape.y);
    if (kind == Linear) return max(1 - x, 0);
    precise vec4 near = (1.5 * x - 2.5) * x * x + 1, far = ((-0.5 * x + 2.5) * x - 4) * x + 2;
    return mix(mix(vec4(0), far, lessThan(x, vec4(2))), near, lessThan(x, vec4(1)));
}
