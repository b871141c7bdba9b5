#version 450
// Twelve planes of f16, pixel-shuffled into an image of twice their size. An invocation makes four texels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 4) readonly buffer Planes { uint pairs[]; };
layout(binding = 5, rgba16f) writeonly uniform image2D target;
layout(push_constant) uniform Job { ivec2 size; };

float element(int plane, ivec2 at) {
    int index = (plane * size.y + at.y) * size.x + at.x;
    return unpackHalf2x16(pairs[index >> 1])[index & 1];
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, size))) return;
    for (int k = 0; k < 4; k++) {
        imageStore(target, 2 * at + ivec2(k & 1, k >> 1), vec4(element(k, at), element(4 + k, at), element(8 + k, at), 1));
    }
}
