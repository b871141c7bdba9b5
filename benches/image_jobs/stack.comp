#version 450
// Colour, depth, motion and two constants as eight planes of f16. An invocation makes two pixels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D frame;
layout(binding = 1) uniform sampler2D depth;
layout(binding = 2) uniform sampler2D motion;
layout(binding = 3) writeonly buffer Planes { uint pairs[]; };
layout(push_constant) uniform Job { ivec2 size; vec2 constants; };

mat2x4 pixel(ivec2 at) {
    return mat2x4(texelFetch(frame, at, 0).rgb, texelFetch(depth, at, 0).r, texelFetch(motion, at, 0).rg, constants);
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID) * ivec2(2, 1);
    if (any(greaterThanEqual(at, size))) return;
    mat2x4 left = pixel(at), right = pixel(at + ivec2(1, 0));
    for (int c = 0; c < 8; c++) {
        pairs[((c * size.y + at.y) * size.x + at.x) / 2] = packHalf2x16(vec2(left[c / 4][c % 4], right[c / 4][c % 4]));
    }
}
