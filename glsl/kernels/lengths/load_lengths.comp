#version 450
// Reads lengths from a tensor, and works out the grids and parameters that follow from them. One workgroup interprets a
// program, a level of independent instructions at a time.
#include "common/kernel.glsl"
#include "common/stage.glsl"

// An instruction is its operator, the word that it writes, and two operands.
EXPORT const uint COPY = 0;
EXPORT const uint LENGTH = 1;
EXPORT const uint ADD = 2;
EXPORT const uint MULTIPLY = 3;
EXPORT const uint DIVIDE = 4;
EXPORT const uint MINIMUM = 5;
EXPORT const uint RECIPROCAL = 6;
// An operand is a number, unless its flag says that it names a word.
EXPORT const uint FIRST_IS_WORD = 1 << 8;
EXPORT const uint SECOND_IS_WORD = 1 << 9;

// The range of instructions of each level, and then the instructions.
layout(binding = 0) readonly buffer Program { uvec4 program[]; };
layout(binding = 1) coherent buffer Words { int words[]; };
layout(binding = 3) coherent buffer Lengths { int lengths[]; };

// As `Parameters::divisor` has it, by long division.
int reciprocal(uint divisor) {
    uint rest = (1u << findMSB(2 * divisor - 1)) - divisor, quotient = 0;
    for (uint bit = 0; bit < 32; bit++) {
        bool fits = 2 * rest >= divisor;
        quotient = 2 * quotient + uint(fits);
        rest = 2 * rest - (fits ? divisor : 0);
    }
    return int(quotient + 1);
}

int apply(uint operation, int a, int b) {
    // Flipping the bits of a negative dividend, and of its quotient, rounds down.
    int flip = a >> 31;
    if (operation == LENGTH) return lengths[a];
    if (operation == DIVIDE) return int(uint(a ^ flip) / uint(max(b, 1))) ^ flip;
    if (operation == RECIPROCAL) return reciprocal(uint(a));
    return operation == ADD ? a + b : operation == MULTIPLY ? a * b : operation == MINIMUM ? min(a, b) : a;
}

void main() {
    uint first = next_word(), count = next_word(), values = next_word(), rule = next_word(), levels = next_word();
    uint thread = gl_LocalInvocationID.x;
    for (uint at = thread; at < count; at += gl_WorkGroupSize.x) {
        Indices loaded = load_indices(RARE_INDICES | ONE_LANE, OF_SOURCE, rule, uvec4(at));
        bool is_in_range = resolve_indices(loaded, uvec2(values, 0), rule).x;
        lengths[first + at] = is_in_range ? int(loaded.low.x) : 0;
    }
    for (uint level = 0; level < levels; level++) {
        memoryBarrierBuffer();
        barrier();
        for (uint at = program[level].x + thread; at < program[level].y; at += gl_WorkGroupSize.x) {
            uvec4 own = program[at];
            int a = int(own.z), b = int(own.w);
            if (has(own.x, FIRST_IS_WORD)) a = words[a];
            if (has(own.x, SECOND_IS_WORD)) b = words[b];
            words[own.y] = apply(own.x & 0xff, a, b);
        }
    }
}
