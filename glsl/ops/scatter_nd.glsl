// scatter_nd: how the updates that reach one element are reduced.
#include "common/float16.glsl"

// The numbers of types and reductions are also in `plan/scatter/reduce.rs`.
const uint F32 = 0, F16 = 1, BF16 = 2, I32 = 3, U32 = 4, I64 = 5;
const uint SUM = 0, MEAN = 1, MUL = 2, MIN = 3, MAX = 4;

layout(constant_id = 1) const uint TYPE = F32;
const bool IS_FLOAT = TYPE <= BF16;
const bool IS_HALF = TYPE == F16 || TYPE == BF16;

// A reduction in progress.
struct Partial {
    // Up to four 32-bit elements, 16-bit floats widened to f32; or one i64 in x and y. 0 with no operands.
    uvec4 value;
    uint operands;
};

const Partial NO_OPERANDS = Partial(uvec4(0), 0);

// Maps f32 bits to integers in the same order. Comparing floats would flush subnormals.
ivec4 float_order(uvec4 bits) {
    return ivec4(bits ^ (uvec4(ivec4(bits) >> 31) >> 1));
}

bvec4 is_less(uvec4 a, uvec4 b) {
    if (IS_FLOAT) return lessThan(float_order(a), float_order(b));
    if (TYPE == I32) return lessThan(ivec4(a), ivec4(b));
    if (TYPE == U32) return lessThan(a, b);
    return bvec4(a.y == b.y ? a.x < b.x : int(a.y) < int(b.y));
}

uvec4 extreme(uvec4 a, uvec4 b, bool least) {
    uvec4 chosen = mix(a, b, equal(is_less(b, a), bvec4(least)));
    return IS_FLOAT ? mix(mix(chosen, a, is_nan(a)), b, is_nan(b)) : chosen;
}

uvec4 add(uvec4 a, uvec4 b) {
    if (IS_FLOAT) return floatBitsToUint(uintBitsToFloat(a) + uintBitsToFloat(b));
    uvec4 sum = a + b;
    if (TYPE == I64) sum.y += uint(sum.x < a.x);
    return sum;
}

uvec4 multiply(uvec4 a, uvec4 b) {
    if (IS_FLOAT) return floatBitsToUint(uintBitsToFloat(a) * uintBitsToFloat(b));
    if (TYPE != I64) return a * b;
    uint high, low;
    umulExtended(a.x, b.x, high, low);
    return uvec4(low, high + a.x * b.y + a.y * b.x, 0, 0);
}

// A lone operand keeps its bits. No selection here is between `x` and `x op y`: a compiler may turn
// that into `x op identity`, which quietens a signalling NaN.
Partial combine(uint reduction, Partial a, Partial b) {
    uvec4 value = reduction <= MEAN ? add(a.value, b.value)
        : reduction == MUL ? multiply(a.value, b.value)
        : extreme(a.value, b.value, reduction == MIN);
    if (min(a.operands, b.operands) == 0) value = a.value | b.value;
    return Partial(value, a.operands + b.operands);
}

uvec2 divide_u64(uvec2 dividend, uint divisor) {
    uvec2 quotient = uvec2(dividend.x, dividend.y / divisor);
    uint remainder = dividend.y % divisor;
    for (uint bit = 0; bit < 32; bit++) {
        bool overflows = remainder >> 31 != 0;
        remainder = remainder << 1 | quotient.x >> 31;
        bool fits = overflows || remainder >= divisor;
        remainder -= fits ? divisor : 0;
        quotient.x = quotient.x << 1 | uint(fits);
    }
    return quotient;
}

uvec4 mean(Partial sum) {
    if (IS_FLOAT) return floatBitsToUint(uintBitsToFloat(sum.value) / float(sum.operands));
    if (TYPE == U32) return sum.value / sum.operands;
    // For a negative x, x / n rounded down is ~(~x / n).
    uvec4 flip = uvec4(ivec4(TYPE == I64 ? sum.value.yyyy : sum.value) >> 31);
    uvec4 magnitude = sum.value ^ flip;
    return (TYPE == I64 ? divide_u64(magnitude.xy, sum.operands).xyxy : magnitude / sum.operands) ^ flip;
}

uvec4 conclude(uint reduction, Partial total) {
    bool divides = reduction == MEAN && total.operands > 1;
    // As in `combine`, the dividend must not be the other choice.
    Partial sum = Partial(total.value * uint(divides), total.operands);
    return divides ? mean(sum) : total.value;
}

uvec4 widen(uvec4 stored) {
    return TYPE == F16 ? widen_f16(stored) : TYPE == BF16 ? widen_bf16(stored) : stored;
}

uvec4 narrow(uvec4 value) {
    return TYPE == F16 ? narrow_to_f16(value) : TYPE == BF16 ? narrow_to_bf16(value) : value;
}
