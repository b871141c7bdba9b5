// The arithmetic of an elementwise conversion, with its scale and its shift.
#include "ops/arithmetic.glsl"

layout(constant_id = 16) const Arithmetic ARITHMETIC = 0;
layout(constant_id = 17) const Traits SCALE_TRAITS = 0;
layout(constant_id = 18) const Traits SHIFT_TRAITS = 0;

struct Coefficients {
    Traits scale_traits;
    Traits shift_traits;
    // Each stands in for a tensor that is missing.
    float scale;
    float shift;
    vec2 range;
};

Coefficients next_coefficients() {
    Coefficients own;
    own.scale_traits = next_traits(SCALE_TRAITS);
    own.shift_traits = next_traits(SHIFT_TRAITS);
    vec2 numbers = ARITHMETIC == Cast ? vec2(1, 0) : uintBitsToFloat(next_pair());
    own.scale = numbers.x;
    own.shift = numbers.y;
    own.range = clamps(ARITHMETIC) ? uintBitsToFloat(next_pair()) : vec2(0);
    return own;
}
