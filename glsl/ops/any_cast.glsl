// cast, from any type to any. `cast.glsl` has the few that every move kernel does by itself.
#include "common/float8.glsl"
#include "common/exact.glsl"

bool fits_f32(DType type) { return bytes_of(type) < 4 || type == F32; }

Elements extend_integers(Elements x, DType type) {
    uint spare = 32 - 8 * min(bytes_of(type), 4);
    if (type == Bool) return Elements(min(x.low, 1), uvec4(0));
    if (!is_signed_integer(type) || type == I64) return x;
    ivec4 low = ivec4(x.low << spare) >> spare;
    return Elements(uvec4(low), uvec4(low >> 31));
}

// Only for a type that fits.
vec4 widen_to_f32(uvec4 x, DType type) {
    if (!is_float(type)) return vec4(ivec4(extend_integers(Elements(x, uvec4(0)), type).low));
    return uintBitsToFloat(is_fp8(type) ? widen_fp8(x, type) : type == F16 ? widen_f16(x) : type == BF16 ? widen_bf16(x) : x);
}

// To a float of up to four bytes.
uvec4 narrow_f32(vec4 x, DType type) {
    uvec4 f32 = floatBitsToUint(x);
    return is_fp8(type) ? narrow_to_fp8(f32, type) : type == F16 ? narrow_to_f16(f32) : type == BF16 ? narrow_to_bf16(f32) : f32;
}

vec4 zero_if_nan(vec4 x) {
    uvec4 bits = floatBitsToUint(x);
    return uintBitsToFloat(mix(bits, uvec4(0), is_nan(bits)));
}

// To an integer of one or two bytes, toward zero. No lane may be a NaN.
uvec4 saturate(vec4 x, DType type) {
    int least = is_signed_integer(type) ? -int(bits_of(type) / 2 + 1) : 0;
    return uvec4(ivec4(clamp(x, float(least), float(least + int(bits_of(type)))))) & bits_of(type);
}

Elements cast_exactly(Elements x, DType from, DType to) {
    x = !is_float(from) ? extend_integers(x, from) : from == F64 ? x : Elements(uvec4(0), floatBitsToUint(widen_to_f32(x.low, from)));
    // A bound that is no plain constant leaves the unrolling to the driver, which by then has dropped most of this.
    [[unroll]] for (uint lane = 0; lane < min(to + 4, 4); lane++) {
        uvec2 bits = uvec2(x.low[lane], x.high[lane]);
        Exact exact = is_float(from) ? exact_float(bits.y, bits.x, from == F64 ? 11 : 8) : exact_integer(bits, is_signed_integer(from));
        bits = is_float(to) ? exact_to_float(exact, to) : exact_to_integer(exact, to);
        x.low[lane] = bits.x;
        x.high[lane] = bits.y;
    }
    return x;
}

Elements cast_between(Elements x, DType from, DType to) {
    if (to == Bool) {
        uint sign = is_float(from) ? bits_of(from) / 2 + 1 : 0;
        x.low = min(bytes_of(from) == 8 ? x.low | (x.high & ~sign) : x.low & ~sign, 1);
    } else if (!is_float(from) && !is_float(to)) {
        x = extend_integers(x, from);
    } else if (fits_f32(from) && fits_f32(to)) {
        vec4 value = widen_to_f32(x.low, from);
        x.low = is_float(to) ? narrow_f32(value, to) : saturate(zero_if_nan(value), to);
    } else {
        x = cast_exactly(x, from, to);
    }
    return Elements(x.low & bits_of(to), x.high);
}
