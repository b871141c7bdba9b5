#version 450
// Writes a storage image from a buffer.
#define STORES_IMAGE
#include "common/sampled.glsl"
