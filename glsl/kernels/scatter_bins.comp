#version 450
// Many updates of few elements. A workgroup reduces them a round at a time into bins in shared memory, and adds
// those to a copy of the totals that is its own.
//
// It uses only integer atomics, so the order in which updates arrive changes nothing. For a float sum, each bin
// first finds its operand of greatest magnitude. It then adds all as 38-bit integers, scaled so that this one's
// leading bit is their top bit.
#include "common/kernel.glsl"
#include "common/updates.glsl"

// At most 1,024, which fill the 16 KiB of shared memory that every device has.
layout(constant_id = 5) const uint BINS = 256;
// An invocation's updates in one round. A round has at most 2^12, so that a limb cannot overflow.
EXPORT const uint UPDATES = 16;

layout(binding = 1) buffer Totals { uint totals[]; };

const bool IS_EXTREME = REDUCTION == Min || REDUCTION == Max;
const bool IS_FIXED_POINT = IS_FLOAT && !IS_EXTREME;
const bool HAS_COUNTS = !IS_FIXED_POINT || REDUCTION == Mean;
const uint LIMB_BITS = 19;
const uint LIMB_MASK = (1 << LIMB_BITS) - 1;

shared uint top_ranks[BINS];
shared uint lows[BINS];
shared uint highs[BINS];
// Only a mean needs the true number. Otherwise this shows that a bin was reached, where nothing else does.
shared uint counts[BINS];

// A rank orders all 32-bit values, and loses none of their bits. For a sum it goes by magnitude, and otherwise the
// winner is greatest. A NaN beats any number. A sum keeps rank 0 for an empty bin, so the NaN whose bits are all
// ones has no rank of its own, and shares that of the NaN below it.
const uint NEGATIVE_NANS = 0x7fffff;
const uint REVERSAL = REDUCTION != Min ? 0 : IS_FLOAT ? F32_SIGN : ~0u;

uint rank_of_value(uint bits) {
    if (IS_FIXED_POINT) return min(bits << 1 | bits >> 31, ~1u) + 1;
    bits ^= REVERSAL;
    return IS_FLOAT ? (float_order(uvec4(bits)).x ^ F32_SIGN) - NEGATIVE_NANS : DTYPE == I32 ? bits ^ F32_SIGN : bits;
}

uint value_of_rank(uint rank) {
    if (IS_FIXED_POINT) return (rank - 1) >> 1 | (rank - 1) << 31;
    uint bits = IS_FLOAT ? float_order(uvec4((rank + NEGATIVE_NANS) ^ F32_SIGN)).x : DTYPE == I32 ? rank ^ F32_SIGN : rank;
    return bits ^ REVERSAL;
}

uint exponent_of(uint bits) { return bits >> 23 & 0xff; }

// A finite float in the fixed point of its bin's top operand, as a low and a high limb.
ivec2 to_limbs(uint bits, uint top) {
    uint exponent = exponent_of(bits), significand = (bits & 0x7fffff) | min(exponent, 1) << 23;
    uint shift = max(exponent_of(top), 1) - max(exponent, 1);
    // The high limb has the first 19 of the top operand's 24 bits, and the low one 14 more than the rest.
    uint low = shift < 14 ? significand << (14 - min(shift, 14)) : significand >> min(shift - 14, 31);
    ivec2 limbs = ivec2(low & LIMB_MASK, significand >> min(shift + 5, 31));
    return int(bits) < 0 ? -limbs : limbs;
}

void add_float(uint bin, uint bits) {
    uint top = value_of_rank(top_ranks[bin]);
    // Beside an infinity only the opposite one counts, and beside a NaN only the one that has no rank of its own.
    ivec2 limbs = exponent_of(top) != 0xff ? to_limbs(bits, top) : ivec2(bits == ~0u, bits == F32_INFINITY);
    if (limbs.x != 0) atomicAdd(lows[bin], limbs.x);
    atomicAdd(highs[bin], limbs.y);
}

uint float_sum(ivec2 limbs, uint top_rank) {
    uint top = value_of_rank(top_rank), exponent = exponent_of(top);
    if (exponent == 0xff) return top == (F32_SIGN | F32_INFINITY) && limbs.y != 0 ? 0x7fc00000 : limbs.x != 0 ? ~0u : top;
    // A lone operand keeps its bits.
    if (limbs == to_limbs(top, top)) return top;
    // With the carry moved first, a sum that is a float comes out exactly.
    precise float sum = float(limbs.y + (limbs.x >> LIMB_BITS)) + float(limbs.x & int(LIMB_MASK)) * (1.0 / (1 << LIMB_BITS));
    precise float scaled = sum * (2.0 / (1 << LIMB_BITS)) * uintBitsToFloat(max(exponent, 1) << 23);
    return floatBitsToUint(scaled);
}

void add_update(uint bin, uint low, uint high) {
    bool is_ranked = IS_FLOAT || IS_EXTREME;
    if (is_ranked) atomicMax(top_ranks[bin], rank_of_value(low));
    if (REDUCTION == Mean || !is_ranked || (IS_EXTREME && rank_of_value(low) == 0)) atomicAdd(counts[bin], 1);
    if (!is_ranked) high += uint(atomicAdd(lows[bin], low) > ~low);
    if (DTYPE == I64 && high != 0) atomicAdd(highs[bin], high);
}

Partial take_bin(uint bin) {
    uint top_rank = top_ranks[bin];
    Partial partial = Partial(uvec4(lows[bin], highs[bin], 0, 0), max(HAS_COUNTS ? counts[bin] : 0, min(top_rank, 1)));
    if (partial.operands == 0) return NO_OPERANDS;
    if (IS_FIXED_POINT) partial.value = uvec4(float_sum(ivec2(partial.value), top_rank), 0, 0, 0);
    if (IS_EXTREME) partial.value.x = value_of_rank(top_rank);
    return partial;
}

void clear_bin(uint bin) {
    top_ranks[bin] = lows[bin] = highs[bin] = 0;
    if (HAS_COUNTS) counts[bin] = 0;
}

void add_to_copy(uint at, Partial partial, bool is_first) {
    const uint WORDS = DTYPE == I64 ? 3 : 2;
    at *= WORDS;
    if (!is_first) {
        Partial total = Partial(uvec4(totals[at], DTYPE == I64 ? totals[at + 1] : 0, 0, 0), totals[at + WORDS - 1]);
        partial = combine(REDUCTION, total, partial);
    }
    totals[at] = partial.value.x;
    if (DTYPE == I64) totals[at + 1] = partial.value.y;
    totals[at + WORDS - 1] = partial.operands;
}

void main() {
    if (workgroup_index() >= next_word()) return;
    uint copy = next_word() + workgroup_index(), bins = next_word(), rounds = next_word();
    uint thread = gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x;

    for (uint round = 0; round < rounds; round++) {
        Updates own[UPDATES / 4];
        uint first_group = (workgroup_index() * rounds + round) * (UPDATES / 4);
        [[unroll]] for (uint at = 0; at < UPDATES / 4; at++) own[at] = load_updates(spread(first_group + at));
        for (uint bin = thread; bin < bins; bin += threads) clear_bin(bin);
        barrier();
        [[unroll]] for (uint at = 0; at < UPDATES; at++) {
            Updates four = own[at / 4];
            if (four.exists[at % 4]) add_update(four.address[at % 4], four.low[at % 4], four.high[at % 4]);
        }
        barrier();
        if (IS_FIXED_POINT) {
            [[unroll]] for (uint at = 0; at < UPDATES; at++) {
                if (own[at / 4].exists[at % 4]) add_float(own[at / 4].address[at % 4], own[at / 4].low[at % 4]);
            }
            barrier();
        }
        for (uint bin = thread; bin < bins; bin += threads) {
            add_to_copy(copy * bins + bin, take_bin(bin), round == 0);
        }
    }
}
