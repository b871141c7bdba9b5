// Conversions of 16-bit floats in exact arithmetic: the built-in ones may flush subnormals and
// have no fixed rounding. Narrowing rounds to nearest even, and a NaN stays a NaN.

const uint F32_SIGN = 0x80000000;
const uint F32_INFINITY = 0x7f800000;

bvec4 is_nan(uvec4 f32) {
    return greaterThan(f32 & ~F32_SIGN, uvec4(F32_INFINITY));
}

uvec4 shift_rounding(uvec4 value, uvec4 bits) {
    return (value + (uvec4(1) << (bits - 1)) - 1 + ((value >> bits) & 1)) >> bits;
}

uvec4 widen_bf16(uvec4 bf16) {
    return bf16 << 16;
}

uvec4 narrow_to_bf16(uvec4 f32) {
    return mix(shift_rounding(f32, uvec4(16)), f32 >> 16 | 0x40, is_nan(f32));
}

// The difference between the exponent biases of f32 and f16, in place.
const uint REBIAS = (127 - 15) << 23;

uvec4 widen_f16(uvec4 f16) {
    uvec4 magnitude = f16 & 0x7fff;
    uvec4 f32 = (magnitude << 13) + REBIAS;
    f32 = mix(f32, f32 + REBIAS, greaterThanEqual(magnitude, uvec4(0x7c00)));
    // A subnormal is an integer times 2^-24; that integer converts exactly.
    uvec4 subnormal = floatBitsToUint(vec4(ivec4(magnitude))) - (24 << 23);
    f32 = mix(f32, subnormal, lessThan(magnitude, uvec4(0x400)));
    return mix(f32, uvec4(0), equal(magnitude, uvec4(0))) | (f16 & 0x8000) << 16;
}

uvec4 narrow_to_f16(uvec4 f32) {
    uvec4 magnitude = f32 & ~F32_SIGN;
    // Below the least normal f16, the exponent stays and the significand loses bits.
    uvec4 exponent = max(magnitude & F32_INFINITY, REBIAS + (1 << 23));
    // Scaling by a power of two is exact, and leaves the significand's 11 bits before the point.
    uvec4 significand = uvec4(roundEven(uintBitsToFloat(magnitude - exponent + ((127 + 10) << 23))));
    uvec4 f16 = min(significand + ((exponent - REBIAS - (1 << 23)) >> 13), 0x7c00);
    return mix(f16, uvec4(0x7e00), is_nan(f32)) | (f32 & F32_SIGN) >> 16;
}
