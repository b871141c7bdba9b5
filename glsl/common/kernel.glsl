// What every kernel starts from: its place in the grid and its parameters.
#extension GL_EXT_control_flow_attributes : require
#ifdef BY_ADDRESS
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#endif
#include "common/types.glsl"

layout(local_size_x_id = 0) in;

const uvec4 LANE = uvec4(0, 1, 2, 3);

// The grid has two axes because one holds only 65,535 workgroups.
uint workgroup_index() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

uint invocation_index() {
    return workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
}

// Parameters are a list of words, read in the order in which the planner wrote them. The first
// are push constants, and only a longer list goes on in the uniform buffer. Once specialisation has
// unrolled a kernel, the cursor is a constant and each read has a fixed offset.
EXPORT const uint PUSHED_WORDS = 32;
// 16 KiB, the largest uniform buffer that every device can bind.
EXPORT const uint OVERFLOW_WORDS = 4096;
layout(push_constant) uniform Pushed { uint pushed[PUSHED_WORDS]; };
layout(binding = 4, std140) uniform Overflow { uvec4 overflow[OVERFLOW_WORDS / 4]; };

// By address, the last four push constants are the source's address and the destination's.
EXPORT const uint ADDRESSES_AT = 28;
#include "common/memory.glsl"

uint cursor = 0;
// The words of the uniform buffer that come before the parameters.
uint overflow_start = 0;

// A table kernel reads its parameters from a storage buffer instead. See `move_table.comp`.
#ifdef TABLED
layout(binding = 3) readonly buffer Table { uint table[]; };
#endif

#if defined(PRELOADED)
// The row's words are loaded once, into registers. Loads of words that are never read compile away.
EXPORT const uint PRELOADED_WORDS = 32;
uint preloaded[PRELOADED_WORDS];

void preload(uint row) {
    [[unroll]] for (uint at = 0; at < PRELOADED_WORDS; at++) preloaded[at] = table[row + at];
}

uint next_word() {
    return preloaded[cursor++ & (PRELOADED_WORDS - 1)];
}
#elif defined(TABLED)
uint next_word() {
    return table[cursor++];
}
#else
// The word of the uniform buffer that is this many into the parameters.
uint overflow_word(uint at) {
    uint later = (at - PUSHED_WORDS + overflow_start) & (OVERFLOW_WORDS - 1);
    return overflow[later >> 2][later & 3];
}

// Vulkan wants one index into push constants for all invocations, so the cursor must be the same in each.
// This loads from both places and selects one. With a branch for each word, SwiftShader's compiler never
// finishes.
uint next_word() {
    uint at = cursor++;
#ifdef BY_ADDRESS
    at += at < ADDRESSES_AT ? 0 : PUSHED_WORDS - ADDRESSES_AT;
#endif
    return mix(overflow_word(max(at, PUSHED_WORDS)), pushed[at & (PUSHED_WORDS - 1)], at < PUSHED_WORDS);
}
#endif

uvec2 next_pair() {
    uint low = next_word();
    return uvec2(low, next_word());
}

// GLSL has no && or || on vectors.
bvec4 both(bvec4 a, bvec4 b) { return mix(bvec4(false), a, b); }
bvec4 either(bvec4 a, bvec4 b) { return mix(a, bvec4(true), b); }
