#version 450
// A transpose of words, in registers. An invocation loads four chunks, and stores their four columns.
#include "common/kernel.glsl"
#include "common/stage.glsl"
#include "common/chunk.glsl"

// The form of the stages that locate a square's first chunk in the source and in the destination.
layout(constant_id = 1) const Form FORM = 0;

layout(binding = 0) readonly buffer SourceChunks { uvec4 source_chunks[]; };

uvec4 locate_chunks() {
    Lanes square = start_lanes(uvec4(invocation_index()), bvec4(true));
    apply_stage(FORM, OF_SOURCE, square);
    return square.index + uvec4(0, 1, 2, 3) * next_word();
}

void main() {
    if (invocation_index() >= next_word()) return;
    uvec4 from = locate_chunks();
    uvec4 to = locate_chunks();
    uvec4 a = source_chunks[from.x], b = source_chunks[from.y], c = source_chunks[from.z], d = source_chunks[from.w];
    [[unroll]] for (uint word = 0; word < 4; word++) {
        destination_chunks[to[word]] = uvec4(a[word], b[word], c[word], d[word]);
    }
}
