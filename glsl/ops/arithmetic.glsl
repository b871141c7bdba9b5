// affine, quantize and dequantize: each element meets a scale, and a shift that is a bias or a zero point.
// Every operation is rounded by itself, so all devices agree, but for the sRGB curve.
#include "ops/any_cast.glsl"
#include "common/divide.glsl"
#include "ops/srgb.glsl"

EXPORT const Arithmetic Cast = 0;
EXPORT const Arithmetic Affine = 1;
EXPORT const Arithmetic ClampedAffine = 2;
EXPORT const Arithmetic Quantize = 3;
EXPORT const Arithmetic Dequantize = 4;
EXPORT const Arithmetic EncodeThenAffine = 5;
EXPORT const Arithmetic AffineThenDecode = 6;

bool clamps(Arithmetic arithmetic) {
    return arithmetic == ClampedAffine || arithmetic == EncodeThenAffine || arithmetic == AffineThenDecode;
}

// A NaN stays.
vec4 clamp_numbers(vec4 x, vec2 range) {
    uvec4 bits = floatBitsToUint(x);
    return uintBitsToFloat(mix(floatBitsToUint(min(max(x, range.x), range.y)), bits, is_nan(bits)));
}

uvec4 narrow_to_nearest(vec4 x, DType to) {
    return is_float(to) ? narrow_f32(x, to) : saturate(roundEven(zero_if_nan(x)), to);
}

// What `x` would be if it were stored as a type and read again.
vec4 round_to(vec4 x, DType type) {
    return widen_to_f32(narrow_to_nearest(x, type), type);
}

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
        if (arithmetic == EncodeThenAffine) value = encode_srgb(value);
        precise vec4 y = arithmetic == Dequantize ? (value - shift) * factor : value * factor + shift;
        if (arithmetic == AffineThenDecode) y = decode_srgb(y);
        x.low = narrow_to_nearest(clamps(arithmetic) ? clamp_numbers(y, range) : y, to);
    }
    return x;
}
