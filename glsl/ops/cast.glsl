// cast: every type that can be cast widens to f32 exactly, so there is only one rounding.
#include "common/float16.glsl"

// The source type in the low four bits and the result's above them, or 0 for no cast.
// The numbers are also in `plan/kernel/forms.rs`.
layout(constant_id = 5) const uint FIXED_CAST = 0;
// Makes the types a parameter.
const uint ANY_CAST = 255;
const uint F32 = 1, F16 = 2, BF16 = 3, U8 = 4, I8 = 5;

uint cast_types = FIXED_CAST;

bool casts() { return cast_types != 0; }
uint cast_from() { return cast_types & 15; }
uint cast_to() { return cast_types >> 4; }
uint cast_from_bytes() { return cast_from() == F32 ? 4 : cast_from() <= BF16 ? 2 : 1; }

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
    return narrow_elements(widen_elements(elements));
}
