// Division that is rounded correctly, which `/` need not be. A subnormal, given or made, counts as zero.

// The divisor must be a normal number.
vec4 divide(vec4 dividend, vec4 divisor) {
    uvec4 a = floatBitsToUint(dividend), b = floatBitsToUint(divisor);
    uvec4 top = (a & 0x7fffff) | 0x800000, bottom = (b & 0x7fffff) | 0x800000;
    uvec4 doubles = mix(uvec4(0), uvec4(1), lessThan(top, bottom));
    top <<= doubles;

    // The estimate is off by a few units at most, so its remainder fits a word and tells by how many.
    vec4 inverse = 1.0 / vec4(ivec4(bottom));
    uvec4 quotient = uvec4(vec4(ivec4(top)) * inverse * 8388608.0);
    quotient += uvec4(ivec4(roundEven(vec4(ivec4((top << 23) - quotient * bottom)) * inverse)));
    // No quotient lies halfway between two floats.
    ivec4 twice_left = 2 * ivec4((top << 23) - quotient * bottom);
    quotient = mix(quotient, quotient + 1, greaterThan(twice_left, ivec4(bottom)));
    quotient = mix(quotient, quotient - 1, lessThan(twice_left, -ivec4(bottom)));

    uvec4 own = a >> 23 & 0xff;
    ivec4 exponent = ivec4(own + 127 - (b >> 23 & 0xff) - doubles);
    uvec4 bits = min((uvec4(min(exponent, 255) - 1) << 23) + quotient, F32_INFINITY);
    bits = mix(bits, uvec4(0), either(lessThan(exponent, ivec4(1)), equal(own, uvec4(0))));
    bits = mix(bits, a & ~F32_SIGN, equal(own, uvec4(0xff)));
    return uintBitsToFloat(bits | ((a ^ b) & F32_SIGN));
}

// 0 for a scale of 0.
vec4 reciprocal(vec4 scale) {
    uvec4 bits = floatBitsToUint(scale), exponent = bits & F32_INFINITY;
    bvec4 is_special = either(equal(exponent, uvec4(0)), equal(exponent, uvec4(F32_INFINITY)));
    uvec4 inverse = floatBitsToUint(divide(vec4(1), scale));
    return uintBitsToFloat(mix(inverse, mix(uvec4(0), bits, is_nan(bits)), is_special));
}
