// affine, quantize and dequantize: each element meets a scale, and a shift that is a bias or a zero point.
// Every operation is rounded by itself, so all devices agree.
#include "ops/any_cast.glsl"
#include "common/divide.glsl"

EXPORT const Arithmetic Cast = 0;
EXPORT const Arithmetic Affine = 1;
EXPORT const Arithmetic ClampedAffine = 2;
EXPORT const Arithmetic Quantize = 3;
EXPORT const Arithmetic Dequantize = 4;

// Worked out once for all the elements that share a scale.
vec4 factor_of(Arithmetic arithmetic, vec4 scale) {
    return arithmetic == Quantize ? reciprocal(scale) : scale;
}

uvec4 quantize(vec4 x, vec4 factor, vec4 zero_point, DType to) {
    precise vec4 y = x * factor;
    return is_float(to) ? narrow_f32(y, to) : saturate(roundEven(zero_if_nan(y)) + zero_point, to);
}

Elements convert(Arithmetic arithmetic, Elements x, DType from, DType to, vec4 factor, vec4 shift, vec2 range) {
    x = cast_between(x, from, arithmetic == Cast ? to : F32);
    vec4 value = uintBitsToFloat(x.low);
    if (arithmetic == Quantize) {
        x.low = quantize(value, factor, shift, to);
    } else if (arithmetic != Cast) {
        precise vec4 y = arithmetic == Dequantize ? (value - shift) * factor : value * factor + shift;
        if (arithmetic == ClampedAffine) {
            uvec4 bits = floatBitsToUint(y);
            y = uintBitsToFloat(mix(floatBitsToUint(min(max(y, range.x), range.y)), bits, is_nan(bits)));
        }
        x.low = is_float(to) ? narrow_f32(y, to) : saturate(roundEven(zero_if_nan(y)), to);
    }
    return x;
}
