#version 450
// One op's `bounds: error`.
#include "common/kernel.glsl"
#include "common/verdict.glsl"

void main() {
    check_tuple(invocation_index(), 0);
}
