#version 450
// Integer sums, minima and maxima, which come out the same in any order.
#include "common/kernel.glsl"
#include "common/updates.glsl"

// Whether to set each element that is reached to the reduction's identity instead, which leaves the base out.
layout(constant_id = 5) const bool RESETS = false;

layout(binding = 1) buffer DestinationWords { uint destination_words[]; };
layout(binding = 1) buffer DestinationInts { int destination_ints[]; };

void reset(uint at) {
    uint sign = DTYPE == I32 ? 1u << 31 : 0;
    atomicExchange(destination_words[at], REDUCTION == Sum ? 0 : REDUCTION == Max ? sign : ~sign);
}

void apply(uint at, uint low, uint high) {
    if (DTYPE == I64) {
        high += uint(atomicAdd(destination_words[2 * at], low) > ~low);
        if (high != 0) atomicAdd(destination_words[2 * at + 1], high);
    } else if (REDUCTION == Sum) {
        atomicAdd(destination_words[at], low);
    } else if (DTYPE == I32) {
        REDUCTION == Min ? atomicMin(destination_ints[at], int(low)) : atomicMax(destination_ints[at], int(low));
    } else {
        REDUCTION == Min ? atomicMin(destination_words[at], low) : atomicMax(destination_words[at], low);
    }
}

void main() {
    Updates updates = load_updates(spread(workgroup_index()));
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        uint at = updates.address[lane];
        if (updates.exists[lane] && RESETS) {
            reset(DTYPE == I64 ? 2 * at : at);
            if (DTYPE == I64) reset(2 * at + 1);
        } else if (updates.exists[lane]) {
            apply(at, updates.low[lane], updates.high[lane]);
        }
    }
}
