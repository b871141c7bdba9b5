// cast: every type that can be cast widens to f32 exactly, so there is only one rounding.
#include "common/float16.glsl"

// The source type in the low four bits and the result's above them, or 0 for no cast.
// The numbers are also in `plan/kernel/forms.rs`.
layout(constant_id = 5) const uint CAST = 0;
const uint F32 = 1, F16 = 2, BF16 = 3, U8 = 4, I8 = 5;

const bool CASTS = CAST != 0;
const uint CAST_FROM = CAST & 15;
const uint CAST_TO = CAST >> 4;
const uint CAST_FROM_BYTES = CAST_FROM == F32 ? 4 : CAST_FROM <= BF16 ? 2 : 1;

// Bits above an element are ignored.
uvec4 cast_elements(uvec4 elements) {
    uvec4 f32 = elements;
    if (CAST_FROM == F16) f32 = widen_f16(elements);
    if (CAST_FROM == BF16) f32 = widen_bf16(elements);
    if (CAST_FROM == U8) f32 = floatBitsToUint(vec4(ivec4(elements & 0xff)));
    if (CAST_FROM == I8) f32 = floatBitsToUint(vec4(ivec4(elements << 24) >> 24));
    return CAST_TO == F16 ? narrow_to_f16(f32) : CAST_TO == BF16 ? narrow_to_bf16(f32) : f32;
}
