// Any number of any type, held exactly. It serves the casts whose values an f32 cannot carry.

// The magnitude is `bits` times 2^(exponent - 63). `bits` is a 64-bit integer that is 0 or has its top bit set.
struct Exact {
    bool is_negative;
    int exponent;
    uvec2 bits;
};

// Exponents beyond those of any finite number.
const int INFINITE = 2048;
const int NOT_A_NUMBER = 2049;

// The distance must be below 64.
uvec2 shift_left(uvec2 bits, uint by) {
    uvec2 near = uvec2(bits.x << (by & 31), bits.y << (by & 31) | bits.x >> 1 >> (31 - (by & 31)));
    return by < 32 ? near : uvec2(0, near.x);
}

uvec2 shift_right(uvec2 bits, uint by) {
    uvec2 near = uvec2(bits.x >> (by & 31) | bits.y << 1 << (31 - (by & 31)), bits.y >> (by & 31));
    return by < 32 ? near : uvec2(near.y, 0);
}

uvec2 negate(uvec2 bits) {
    return uvec2(-bits.x, ~bits.y + uint(bits.x == 0));
}

// The number `magnitude` times 2^`scale`.
Exact normalised(bool is_negative, uvec2 magnitude, int scale) {
    int top = magnitude.y != 0 ? 32 + findMSB(magnitude.y) : max(findMSB(magnitude.x), 0);
    return Exact(is_negative, top + scale, shift_left(magnitude, 63 - top));
}

Exact exact_integer(uvec2 bits, bool is_signed) {
    bool is_negative = is_signed && int(bits.y) < 0;
    return normalised(is_negative, is_negative ? negate(bits) : bits, 0);
}

// `word` has the sign, the exponent and the start of the mantissa, and `rest` has the other bits of an f64.
Exact exact_float(uint word, uint rest, uint exponent_bits) {
    uint in_word = 31 - exponent_bits, all_ones = (1 << exponent_bits) - 1;
    uint exponent = word >> in_word & all_ones, start = word & ((1 << in_word) - 1);
    int scale = int(max(exponent, 1) - all_ones / 2 - in_word - 32);
    Exact exact = normalised(int(word) < 0, uvec2(rest, start | min(exponent, 1) << in_word), scale);
    if (exponent == all_ones) exact.exponent = (start | rest) == 0 ? INFINITE : NOT_A_NUMBER;
    return exact;
}

// Rounds to nearest even.
uvec2 exact_to_float(Exact exact, DType type) {
    uint mantissa_bits = type == F64 ? 52 : type == F32 ? 23 : type == F16 ? 10 : type == BF16 ? 7 : mantissa_bits_of_fp8(type);
    uint sign_bit = 8 * bytes_of(type) - 1, all_ones = (1 << (sign_bit - mantissa_bits)) - 1;
    int exponent = min(exact.exponent + int(all_ones / 2), int(all_ones) + 1);
    // A subnormal keeps fewer bits. `kept` has one more, the half.
    uint dropped = 62 - mantissa_bits + uint(max(1 - exponent, 0));
    uvec2 kept = dropped < 64 ? shift_right(exact.bits, min(dropped, 63)) : uvec2(0);
    bool rounds_up = (kept.x & 1) != 0 && ((kept.x & 2) != 0 || shift_left(kept, min(dropped, 63)) != exact.bits);

    uvec2 code = shift_right(kept, 1) + shift_left(uvec2(max(exponent, 1) - 1, 0), mantissa_bits);
    uint carry;
    code.x = uaddCarry(code.x, uint(rounds_up), carry);
    code.y += carry;

    uvec2 limit = is_fp8(type) ? uvec2(largest_fp8(type), 0) : shift_left(uvec2(all_ones, 0), mantissa_bits);
    if (type == F64 ? code.y >= limit.y : code.x >= limit.x) code = limit;
    if (exact.bits.y == 0) code = uvec2(0);
    if (exact.exponent == NOT_A_NUMBER) code = is_fp8(type) ? uvec2(FP8_NAN, 0) : limit | shift_left(uvec2(1, 0), mantissa_bits - 1);
    return code | shift_left(uvec2(exact.is_negative, 0), sign_bit);
}

// Rounds toward zero and saturates. A NaN becomes 0.
uvec2 exact_to_integer(Exact exact, DType type) {
    bool is_signed = is_signed_integer(type);
    uint value_bits = 8 * bytes_of(type) - uint(is_signed);
    uvec2 largest = shift_right(uvec2(~0u), 64 - value_bits);
    uvec2 code = shift_right(exact.bits, 63 - clamp(exact.exponent, 0, 63));
    if (exact.is_negative) code = negate(code);
    if (exact.exponent >= int(value_bits)) code = exact.is_negative ? ~largest : largest;
    bool is_zero = exact.exponent < 0 || exact.exponent == NOT_A_NUMBER || (exact.is_negative && !is_signed);
    return is_zero ? uvec2(0) : code;
}
