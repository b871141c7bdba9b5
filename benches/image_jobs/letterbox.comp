#version 450
// A frame in the middle of a grey square, as three planes of f16. An invocation makes two pixels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D frame;
layout(binding = 3) writeonly buffer Planes { uint pairs[]; };
layout(push_constant) uniform Job { ivec2 size; ivec2 fitted; int is_linear; };

vec3 pixel(ivec2 at) {
    at -= (640 - fitted) / 2;
    if (any(greaterThanEqual(uvec2(at), uvec2(fitted)))) return vec3(0.5);
    if (is_linear == 0) return texelFetch(frame, (2 * at + 1) * size / (2 * fitted), 0).rgb;
    vec3 light = textureLod(frame, (at + 0.5) / fitted, 0).rgb;
    return mix(12.92 * light, 1.055 * pow(light, vec3(1 / 2.4)) - 0.055, greaterThan(light, vec3(0.0031308)));
}

void main() {
    ivec2 id = ivec2(gl_GlobalInvocationID);
    vec3 left = pixel(ivec2(2 * id.x, id.y)), right = pixel(ivec2(2 * id.x + 1, id.y));
    for (int c = 0; c < 3; c++) pairs[(c * 640 + id.y) * 320 + id.x] = packHalf2x16(vec2(left[c], right[c]));
}
