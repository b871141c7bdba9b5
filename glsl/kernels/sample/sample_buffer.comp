#version 450
// Resizes a tensor, or converts texels that a transfer has copied or will copy.
#include "common/sampled.glsl"
