#version 450
// One move into a destination that is not contiguous whole chunks.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/runs.glsl"

void main() {
    move_runs(invocation_index());
}
