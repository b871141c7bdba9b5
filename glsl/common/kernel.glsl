// What every kernel starts from: its place in the grid and its parameters.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;

// The grid has two axes because one holds only 65,535 workgroups.
uint workgroup_index() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

uint invocation_index() {
    return workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
}

// Parameters are a list of words, read in the order in which the planner wrote them. The first 32
// are push constants, and only a longer list goes on in the uniform buffer. Once specialisation has
// unrolled a kernel, the cursor is a constant and each read has a fixed offset.
layout(push_constant) uniform Pushed { uint pushed[32]; };
layout(binding = 4, std140) uniform Overflow { uvec4 overflow[1024]; };

uint cursor = 0;

#ifdef TABLED
layout(binding = 3) readonly buffer Table { uint table[]; };
#endif

#if defined(PRELOADED)
// These become registers, and the loads of those that are never read compile away.
uint preloaded[32];

void preload(uint record) {
    [[unroll]] for (uint at = 0; at < 32; at++) preloaded[at] = table[record + at];
}

uint next_word() {
    return preloaded[cursor++ & 31];
}
#elif defined(TABLED)
uint next_word() {
    return table[cursor++];
}
#else
// It loads both and selects one. With a branch for each word, SwiftShader's compiler never finishes.
uint next_word() {
    uint at = cursor++;
    uint later = (max(at, 32) - 32) & 4095;
    return mix(overflow[later >> 2][later & 3], pushed[at & 31], at < 32);
}
#endif

uvec2 next_pair() {
    uint low = next_word();
    return uvec2(low, next_word());
}

// GLSL has no && or || on vectors.
bvec4 both(bvec4 a, bvec4 b) { return mix(bvec4(false), a, b); }
bvec4 either(bvec4 a, bvec4 b) { return mix(a, bvec4(true), b); }
