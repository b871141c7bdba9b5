// encode: 32 values as the bytes that ggml's reference quantiser gives.
#include "common/block_formats.glsl"

const uint HEAD_BYTES = HAS_MINIMUM ? 4 : 2;
const uint BODY_WORDS = FORMAT == Q8_0 ? 8 : HAS_FIFTH_BITS ? 5 : 4;
const uint BLOCK_BYTES = HEAD_BYTES + 4 * BODY_WORDS;
// The most words that a block touches, wherever it begins.
const uint BLOCK_WORDS = (BLOCK_BYTES + 6) / 4;
const uint LARGEST_CODE = HAS_FIFTH_BITS ? 31 : 15;

struct Block {
    // The scale, and any minimum.
    uint head;
    // After its own words comes one of whatever follows the block.
    uint body[9];
};

// Four of a block's bytes in order.
uint word_of(Block block, uint at) {
    uint earlier = block.body[max(at, 1) - 1], own = at <= BODY_WORDS ? block.body[min(at, 8)] : 0;
    if (HEAD_BYTES == 4) return at == 0 ? block.head : earlier;
    return (at == 0 ? block.head : earlier >> 16) | own << 16;
}

// The scale, and the value that code 0 stands for where a block has a minimum.
vec2 measure(vec4 values[8]) {
    float least = values[0].x, greatest = least, farthest = least;
    [[unroll]] for (uint at = 1; at < 32; at++) {
        float value = values[at / 4][at % 4];
        least = min(least, value);
        greatest = max(greatest, value);
        farthest = abs(value) > abs(farthest) ? value : farthest;
    }
    precise float reach = FORMAT == Q8_0 ? abs(farthest) : HAS_MINIMUM ? greatest - least : farthest;
    // Without a minimum, the value of greatest magnitude becomes code 0, whatever its sign.
    float steps = FORMAT == Q8_0 ? 127.0 : HAS_MINIMUM ? float(LARGEST_CODE) : -float(LARGEST_CODE / 2 + 1);
    return vec2(divide(vec4(reach), vec4(steps)).x, least);
}

// Four codes, a byte each.
uint codes_of(vec4 values, float factor, float least) {
    precise vec4 scaled = (HAS_MINIMUM ? values - least : values) * factor;
    uvec4 codes;
    if (FORMAT == Q8_0) {
        // Halves round away from zero. Doubling is exact, whereas adding a half would round once more.
        ivec4 magnitude = (ivec4(2.0 * min(abs(zero_if_nan(scaled)), 127.0)) + 1) >> 1;
        codes = uvec4(mix(magnitude, -magnitude, lessThan(floatBitsToInt(scaled), ivec4(0)))) & 0xff;
    } else {
        precise vec4 raised = scaled + (HAS_MINIMUM ? 0.5 : HAS_FIFTH_BITS ? 16.5 : 8.5);
        codes = uvec4(clamp(zero_if_nan(raised), 0.0, float(LARGEST_CODE)));
    }
    return codes.x | codes.y << 8 | codes.z << 16 | codes.w << 24;
}

Block encode(vec4 values[8]) {
    vec2 measured = measure(values);
    float factor = reciprocal(measured.xxxx).x;
    uvec4 halves = narrow_to_f16(floatBitsToUint(measured.xyxy));
    Block block;
    block.head = HAS_MINIMUM ? halves.x | halves.y << 16 : halves.x;

    uint codes[8], fifth_bits = 0;
    [[unroll]] for (uint quad = 0; quad < 8; quad++) {
        block.body[quad] = codes[quad] = codes_of(values[quad], factor, measured.y);
        // The product gathers a bit of each byte at its top.
        fifth_bits |= (codes[quad] >> 4 & 0x01010101) * 0x10204080 >> 28 << 4 * quad;
    }
    if (HAS_FIFTH_BITS) block.body[0] = fifth_bits;
    [[unroll]] for (uint quad = 0; quad < 4; quad++) {
        uint nibbles = (codes[quad] & 0x0f0f0f0f) | (codes[quad + 4] & 0x0f0f0f0f) << 4;
        if (FORMAT != Q8_0) block.body[quad + (HAS_FIFTH_BITS ? 1 : 0)] = nibbles;
    }
    return block;
}
