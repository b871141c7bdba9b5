#version 450
// Integer sums, minima and maxima, which come out the same in any order. A mean adds to totals instead of the
// destination: for each element a sum, and then its number of operands.
#include "common/kernel.glsl"
#include "common/updates.glsl"

// Sets each element that is reached to the reduction's identity, which leaves the base out.
EXPORT const uint RESET = 0;
EXPORT const uint APPLY = 1;
// For an i64 minimum or maximum, `APPLY` settles only the high words. Then the updates that have those compete.
EXPORT const uint APPLY_LOW_WORDS = 2;
layout(constant_id = 5) const uint PASS = 1;

layout(binding = 1) buffer DestinationWords { uint destination_words[]; };
layout(binding = 1) buffer DestinationInts { int destination_ints[]; };

const bool IS_EXTREME = REDUCTION == Min || REDUCTION == Max;
const uint VALUE_WORDS = DTYPE == I64 ? 2 : 1;
const uint WORDS = VALUE_WORDS + (REDUCTION == Mean ? 1 : 0);

void reset(uint at, bool is_signed) {
    uint sign = is_signed ? 1u << 31 : 0;
    atomicExchange(destination_words[at], !IS_EXTREME ? 0 : REDUCTION == Max ? sign : ~sign);
}

void keep_unsigned(uint at, uint value) {
    REDUCTION == Min ? atomicMin(destination_words[at], value) : atomicMax(destination_words[at], value);
}

// Returns whether the value won.
bool keep_signed(uint at, int value) {
    return REDUCTION == Min ? value < atomicMin(destination_ints[at], value) : value > atomicMax(destination_ints[at], value);
}

void apply(uint at, uint low, uint high) {
    if (!IS_EXTREME) {
        high += uint(atomicAdd(destination_words[at], low) > ~low);
        if (DTYPE == I64 && high != 0) atomicAdd(destination_words[at + 1], high);
        if (REDUCTION == Mean) atomicAdd(destination_words[at + VALUE_WORDS], 1);
    } else if (DTYPE == I64) {
        if (keep_signed(at + 1, int(high))) reset(at, false);
    } else if (DTYPE == I32) {
        keep_signed(at, int(low));
    } else {
        keep_unsigned(at, low);
    }
}

void main() {
    Updates updates = load_updates(spread(workgroup_index()));
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        uint at = WORDS * updates.address[lane];
        if (updates.exists[lane]) {
            if (PASS == RESET) {
                reset(at, DTYPE == I32);
                if (DTYPE == I64) reset(at + 1, true);
            } else if (PASS == APPLY) {
                apply(at, updates.low[lane], updates.high[lane]);
            } else if (destination_words[at + 1] == updates.high[lane]) {
                keep_unsigned(at, updates.low[lane]);
            }
        }
    }
}
