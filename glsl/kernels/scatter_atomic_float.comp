#version 450
// An f32 sum in any order. It needs the feature `shaderBufferFloat32AtomicAdd`.
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_spirv_intrinsics : require
#include "common/kernel.glsl"
#include "common/updates.glsl"

// An invocation may reach one word through both, which needs SPIR-V's decoration `Aliased`.
#define ALIASED spirv_decorate(20)
ALIASED layout(binding = 1) buffer DestinationFloats { float destination_floats[]; };
ALIASED layout(binding = 1) buffer DestinationWords { uint destination_words[]; };

// A lone operand keeps its bits, but adding it to zero could change -0, a subnormal or a NaN. So those replace a zero.
void add_update(uint at, uint bits) {
    bool is_fragile = (bits & F32_INFINITY) == 0 ? bits != 0 : (bits & ~F32_SIGN) > F32_INFINITY;
    if (is_fragile && atomicCompSwap(destination_words[at], 0, bits) == 0) return;
    atomicAdd(destination_floats[at], uintBitsToFloat(bits));
}

void main() {
    Updates updates = load_updates(spread(workgroup_index()));
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (updates.exists[lane]) add_update(updates.address[lane], updates.low[lane]);
    }
}
