// scatter_nd: how the updates that reach one element are reduced.
#include "common/float16.glsl"

layout(constant_id = 1) const DType DTYPE = F32;
const bool IS_HALF = DTYPE == F16 || DTYPE == BF16;
const bool IS_FLOAT = DTYPE == F32 || IS_HALF;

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
    if (DTYPE == I32) return lessThan(ivec4(a), ivec4(b));
    if (DTYPE == U32) return lessThan(a, b);
    return bvec4(a.y == b.y ? a.x < b.x : int(a.y) < int(b.y));
}

uvec4 extreme(uvec4 a, uvec4 b, bool least) {
    uvec4 chosen = mix(a, b, equal(is_less(b, a), bvec4(least)));
    return IS_FLOAT ? mix(mix(chosen, a, is_nan(a)), b, is_nan(b)) : chosen;
}

uvec4 add(uvec4 a, uvec4 b) {
    if (IS_FLOAT) return floatBitsToUint(uintBitsToFloat(a) + uintBitsToFloat(b));
    uvec4 sum = a + b;
    if (DTYPE == I64) sum.y += uint(sum.x < a.x);
    return sum;
}

uvec4 multiply(uvec4 a, uvec4 b) {
    if (IS_FLOAT) return floatBitsToUint(uintBitsToFloat(a) * uintBitsToFloat(b));
    if (DTYPE != I64) return a * b;
    uint high, low;
    umulExtended(a.x, b.x, high, low);
    return uvec4(low, high + a.x * b.y + a.y * b.x, 0, 0);
}

// A lone operand keeps its bits. No selection here is between `x` and `x op y`: a compiler may turn
// that into `x op identity`, which quietens a signalling NaN.
Partial combine(Reduce reduction, Partial a, Partial b) {
    uvec4 value = reduction == Sum || reduction == Mean ? add(a.value, b.value)
        : reduction == Mul ? multiply(a.value, b.value)
        : extreme(a.value, b.value, reduction == Min);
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
    if (DTYPE == U32) return sum.value / sum.operands;
    // For a negative x, x / n rounded down is ~(~x / n).
    uvec4 flip = uvec4(ivec4(DTYPE == I64 ? sum.value.yyyy : sum.value) >> 31);
    uvec4 magnitude = sum.value ^ flip;
    return (DTYPE == I64 ? divide_u64(magnitude.xy, sum.operands).xyxy : magnitude / sum.operands) ^ flip;
}

uvec4 conclude(Reduce reduction, Partial total) {
    bool divides = reduction == Mean && total.operands > 1;
    // As in `combine`, the dividend must not be the other choice.
    Partial sum = Partial(total.value * uint(divides), total.operands);
    return divides ? mean(sum) : total.value;
}

uvec4 widen(uvec4 stored) {
    return DTYPE == F16 ? widen_f16(stored) : DTYPE == BF16 ? widen_bf16(stored) : stored;
}

uvec4 narrow(uvec4 value) {
    return DTYPE == F16 ? narrow_to_f16(value) : DTYPE == BF16 ? narrow_to_bf16(value) : value;
}
