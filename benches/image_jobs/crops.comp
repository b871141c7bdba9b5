#version 450
// Boxes of a frame, each scaled by the sampler to three planes of 64x64 f16. An invocation makes two pixels.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D frame;
layout(binding = 3) writeonly buffer Planes { uint pairs[]; };
layout(binding = 4) readonly buffer Boxes { vec4 boxes[]; };
layout(push_constant) uniform Job { ivec2 size; };

vec3 pixel(vec4 box, ivec2 at) {
    vec2 place = mix(box.yx, box.wz, (at + 0.5) / 64) / size;
    return all(greaterThanEqual(place, vec2(0))) && all(lessThan(place, vec2(1))) ? textureLod(frame, place, 0).rgb : vec3(0);
}

void main() {
    ivec3 id = ivec3(gl_GlobalInvocationID);
    vec4 box = boxes[id.z];
    vec3 left = pixel(box, ivec2(2 * id.x, id.y)), right = pixel(box, ivec2(2 * id.x + 1, id.y));
    for (int c = 0; c < 3; c++) pairs[((3 * id.z + c) * 64 + id.y) * 32 + id.x] = packHalf2x16(vec2(left[c], right[c]));
}
