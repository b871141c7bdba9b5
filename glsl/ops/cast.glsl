// cast, as every move kernel does it: from f32, f16, bf16, u8 or i8 to the first three. Each widens to f32 exactly,
// so there is only one rounding. `any_cast.glsl` has the others.
#include "common/elements.glsl"
#include "common/float16.glsl"

// A cast is the source's type, with the result's type shifted above it.
EXPORT const uint CAST_TO_SHIFT = 8;
EXPORT const uint NO_CAST = 0;
// The kernel reads its cast as a parameter.
EXPORT const uint ANY_CAST = 0xffff;
layout(constant_id = 5) const CastTypes FIXED_CAST = NO_CAST;

CastTypes cast_types = FIXED_CAST;

bool casts() { return cast_types != NO_CAST; }
DType cast_from() { return cast_types & ((1 << CAST_TO_SHIFT) - 1); }
DType cast_to() { return cast_types >> CAST_TO_SHIFT; }
uint cast_from_bytes() { return bytes_of(cast_from()); }

// Bits above an element are ignored.
uvec4 widen_elements(uvec4 elements) {
    uvec4 f32 = elements;
    if (cast_from() == F16) f32 = widen_f16(elements);
    if (cast_from() == BF16) f32 = widen_bf16(elements);
    if (cast_from() == U8) f32 = floatBitsToUint(vec4(ivec4(elements & 0xff)));
    if (cast_from() == I8) f32 = floatBitsToUint(vec4(ivec4(elements << 24) >> 24));
    return f32;
}

uvec4 narrow_elements(uvec4 f32) {
    return cast_to() == F16 ? narrow_to_f16(f32) : cast_to() == BF16 ? narrow_to_bf16(f32) : f32;
}

uvec4 cast_elements(uvec4 elements) {
    uvec4 f32 = widen_elements(elements);
    // A byte needs no rounding.
    if (cast_from_bytes() > 1 || cast_to() == F32) return narrow_elements(f32);
    if (cast_to() == BF16) return f32 >> 16;
    uvec4 sign = cast_from() == I8 ? (f32 & F32_SIGN) >> 16 : uvec4(0);
    return sign | (max(f32 & ~F32_SIGN, REBIAS) - REBIAS) >> 13;
}
