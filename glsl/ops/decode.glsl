// decode: in every format, a value is a small integer times the scale of its part of the block, plus an offset.
#include "common/block_formats.glsl"

// The kernel defines these. The first gives 1, 2 or 4 bytes, with any bits above them, from a multiple of that number
// within a block. The second gives a byte for each value of a group.
uint load_number(uint address, uint bytes);
uvec2 load_codes(uint address);
// Eight bytes from anywhere.
uvec2 load_bytes(uint address);

// Up to eight values, from a position that is a multiple of their number. A byte of `codes` has each one's integer.
struct Coded {
    uvec2 codes;
    // Subtracted from each code, unless they are signed bytes.
    uint middle;
    float scale;
    // For MXFP4, a further factor.
    float offset;
};

const bool HAS_SIGNED_CODES = FORMAT == Q8_0 || FORMAT == Iq4Nl || FORMAT == Iq4Xs || FORMAT == Mxfp4;
const bool HAS_OFFSET = HAS_MINIMUM || FORMAT == Q2K || FORMAT == Q4K || FORMAT == Q5K;

const uint EACH_BYTE = 0x01010101;

// The same few bits of each of eight bytes.
uvec2 load_fields(uint address, uint first_bit, uint bits) {
    return load_codes(address) >> first_bit & ((1 << bits) - 1) * EACH_BYTE;
}

float load_half(uint address) {
    return uintBitsToFloat(widen_f16(uvec4(load_number(address, 2))).x);
}

vec2 load_halves(uint address) {
    uint word = load_number(address, 4);
    return uintBitsToFloat(widen_f16(uvec4(word, word >> 16, 0, 0)).xy);
}

// The 16 bytes have 32 codes: first all the low halves, then the high ones.
uvec2 load_nibbles(uint address, uint position) {
    return load_fields(address + position % 16, position / 16 % 2 * 4, 4);
}

// Turns each code into the signed byte of that number in `table`.
uvec2 through_table(uvec2 codes, uvec4 table) {
    uvec2 values = uvec2(0);
    [[unroll]] for (uint byte = 0; byte < 4; byte++) {
        uvec2 code = codes >> 8 * byte;
        bvec2 is_odd_word = notEqual(code & 4, uvec2(0));
        uvec2 word = mix(mix(table.xx, table.yy, is_odd_word), mix(table.zz, table.ww, is_odd_word), notEqual(code & 8, uvec2(0)));
        values |= (word >> (code & 3) * 8 & 0xff) << 8 * byte;
    }
    return values;
}

// -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89 and 113.
const uvec4 NONLINEAR = uvec4(0xbfad9881, 0xf6eaddcf, 0x26190d01, 0x71594535);
// Twice the values of a 4-bit float: 0, 1, 2, 3, 4, 6, 8 and 12, and then their negatives.
const uvec4 TWICE_FP4 = uvec4(0x03020100, 0x0c080604, 0xfdfeff00, 0xf4f8fafc);

Coded read_legacy(uint block, uint position) {
    vec2 halves = HAS_MINIMUM ? load_halves(block) : vec2(load_half(block), 0);
    uint rest = block + (HAS_MINIMUM ? 4 : 2);
    if (FORMAT == Q8_0) return Coded(load_codes(rest + position), 0, halves.x, 0);
    uvec2 codes = load_nibbles(rest + (HAS_FIFTH_BITS ? 4 : 0), position);
    if (FORMAT == Iq4Nl) codes = through_table(codes, NONLINEAR);
    // The product spreads four bits over four bytes.
    if (HAS_FIFTH_BITS) codes |= ((uvec2(load_bytes(rest).x >> position) >> uvec2(0, 4) & 15) * 0x204081 & EACH_BYTE) << 4;
    return Coded(codes, HAS_MINIMUM ? 0 : HAS_FIFTH_BITS ? 16 : 8, halves.x, halves.y);
}

// A byte of 2^(e - 127), and 32 floats of four bits.
Coded read_mxfp4(uint block, uint position) {
    uint exponent = load_number(block, 1) & 0xff;
    // Half of the least two would be subnormal, and is made up for by an exact quarter.
    float half_scale = uintBitsToFloat((exponent < 2 ? exponent + 1 : exponent - 1) << 23);
    return Coded(through_table(load_nibbles(block + 1, position), TWICE_FP4), 0, half_scale, exponent < 2 ? 0.25 : 1.0);
}

// Each 32 bytes have the 2-bit fields of 128 values.
uvec2 load_crumbs(uint address, uint position) {
    return load_fields(address + position / 128 * 32 + position % 32, position / 32 % 4 * 2, 2);
}

// 16 bytes with a 4-bit scale and minimum for each 16 values, 64 of codes, and an f16 for the scales and the minima.
Coded read_q2_k(uint block, uint position) {
    uint own = load_number(block + position / 16, 1);
    precise vec2 scaled = load_halves(block + 80) * vec2(own & 15, own >> 4 & 15);
    return Coded(load_crumbs(block + 16, position), 0, scaled.x, -scaled.y);
}

// 32 bytes of third bits, 64 of the other two, 12 with a 6-bit scale for each 16 values, and an f16 for those.
Coded read_q3_k(uint block, uint position) {
    uint part = position / 16;
    uint own = (load_number(block + 96 + part % 8, 1) >> part / 8 * 4 & 15) | load_number(block + 104 + part % 4, 1) >> part / 4 * 2 << 4;
    uvec2 codes = load_crumbs(block + 32, position) | load_fields(block + position % 32, position / 32, 1) << 2;
    precise float scale = load_half(block + 108) * float(int(own & 63) - 32);
    return Coded(codes, 4, scale, 0);
}

// An f16 for the scales and the minima, 12 bytes with six bits of each for every 32 values, any 32 bytes of fifth
// bits, and 128 of the other four.
Coded read_q4_k_or_q5_k(uint block, uint position) {
    uint part = position / 32, byte = 8 * (part % 4);
    uvec2 early = uvec2(load_number(block + 4, 4), load_number(block + 8, 4)) >> byte;
    uvec2 late = uvec2(load_number(block + 12, 4) >> byte) >> uvec2(0, 4) & 15;
    precise vec2 scaled = load_halves(block) * vec2(part < 4 ? early & 63 : late | (early >> 2 & 0x30));
    uvec2 codes = load_fields(block + (FORMAT == Q5K ? 48 : 16) + position / 64 * 32 + position % 32, part % 2 * 4, 4);
    if (FORMAT == Q5K) codes |= load_fields(block + 16 + position % 32, part, 1) << 4;
    return Coded(codes, 0, scaled.x, -scaled.y);
}

// 128 bytes of low four bits, 64 of the high two, a signed byte as the scale of each 16 values, and an f16 for those.
Coded read_q6_k(uint block, uint position) {
    uvec2 low = load_fields(block + position / 128 * 64 + position % 64, position / 64 % 2 * 4, 4);
    int own = int(load_number(block + 192 + position / 16, 1) << 24) >> 24;
    precise float scale = load_half(block + 208) * float(own);
    return Coded(low | load_crumbs(block + 128, position) << 4, 32, scale, 0);
}

// An f16, the high two bits and then the low four of a scale for each 32 values, and 128 bytes of codes.
Coded read_iq4_xs(uint block, uint position) {
    uint part = position / 32;
    uvec2 head = uvec2(load_number(block, 4), load_number(block + 4, 4));
    uint own = (head.y >> 4 * part & 15) | (head.x >> (16 + 2 * part) & 3) << 4;
    precise float scale = load_halves(block).x * float(int(own) - 32);
    return Coded(through_table(load_nibbles(block + 8 + 16 * part, position), NONLINEAR), 0, scale, 0);
}

Coded read_codes(uint block, uint position) {
    if (FORMAT == Mxfp4) return read_mxfp4(block, position);
    if (FORMAT == Q2K) return read_q2_k(block, position);
    if (FORMAT == Q3K) return read_q3_k(block, position);
    if (FORMAT == Q4K || FORMAT == Q5K) return read_q4_k_or_q5_k(block, position);
    if (FORMAT == Q6K) return read_q6_k(block, position);
    if (FORMAT == Iq4Xs) return read_iq4_xs(block, position);
    return read_legacy(block, position);
}

// The first four values, or the second.
vec4 decode(Coded coded, uint quad) {
    uvec4 bytes = uvec4(quad == 0 ? coded.codes.x : coded.codes.y) << uvec4(24, 16, 8, 0);
    precise vec4 values = coded.scale * vec4(HAS_SIGNED_CODES ? ivec4(bytes) >> 24 : ivec4((bytes >> 24) - coded.middle));
    if (HAS_OFFSET) values += coded.offset;
    if (FORMAT == Mxfp4) values *= coded.offset;
    return values;
}
