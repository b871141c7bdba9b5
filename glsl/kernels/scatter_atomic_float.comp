#version 450
// An f32 sum in any order. It is the only shader that needs a feature: `shaderBufferFloat32AtomicAdd`.
#extension GL_EXT_shader_atomic_float : require
#include "common/kernel.glsl"
#include "common/updates.glsl"

layout(binding = 1) buffer DestinationFloats { float destination_floats[]; };

void main() {
    Updates updates = load_updates(spread(workgroup_index()));
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (updates.exists[lane]) atomicAdd(destination_floats[updates.address[lane]], uintBitsToFloat(updates.low[lane]));
    }
}
