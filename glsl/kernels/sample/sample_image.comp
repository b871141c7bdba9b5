#version 450
// Reads an image into a buffer, at points or through a filter.
#define SAMPLES_IMAGE
#include "common/sampled.glsl"
