#version 450
// Writes a storage image from another image.
#define SAMPLES_IMAGE
#define STORES_IMAGE
#include "common/sampled.glsl"
