// Conversions of OCP's 8-bit floats. Narrowing rounds to nearest even and saturates, and a NaN stays a NaN.

uint mantissa_bits_of_fp8(DType type) { return type == F8E4M3 ? 3 : 2; }
uint bias_of_fp8(DType type) { return type == F8E4M3 ? 7 : 15; }
// The code of the largest finite value.
uint largest_fp8(DType type) { return type == F8E4M3 ? 0x7e : 0x7b; }
const uint FP8_NAN = 0x7f;

uvec4 widen_fp8(uvec4 fp8, DType type) {
    uint mantissa_bits = mantissa_bits_of_fp8(type), bias = bias_of_fp8(type);
    uvec4 magnitude = fp8 & 0x7f;
    uvec4 f32 = (magnitude << (23 - mantissa_bits)) + ((127 - bias) << 23);
    // A subnormal is an integer times a power of two, and that product is exact.
    vec4 subnormal = vec4(ivec4(magnitude)) * uintBitsToFloat((128 - bias - mantissa_bits) << 23);
    f32 = mix(f32, floatBitsToUint(subnormal), lessThan(magnitude, uvec4(1 << mantissa_bits)));
    return mix(f32, f32 | F32_INFINITY, greaterThan(magnitude, uvec4(largest_fp8(type)))) | (fp8 & 0x80) << 24;
}

// As `narrow_to_f16`.
uvec4 narrow_to_fp8(uvec4 f32, DType type) {
    uint mantissa_bits = mantissa_bits_of_fp8(type), least_normal = (128 - bias_of_fp8(type)) << 23;
    uvec4 magnitude = f32 & ~F32_SIGN;
    uvec4 exponent = max(magnitude & F32_INFINITY, least_normal);
    uvec4 significand = uvec4(roundEven(uintBitsToFloat(magnitude - exponent + ((127 + mantissa_bits) << 23))));
    uvec4 fp8 = min(significand + ((exponent - least_normal) >> (23 - mantissa_bits)), largest_fp8(type));
    return mix(fp8, uvec4(FP8_NAN), is_nan(f32)) | (f32 & F32_SIGN) >> 24;
}
