#version 450
// Stands in for attention: the product of each head's query with each cached key and value.

layout(local_size_x = 64) in;
layout(constant_id = 0) const uint HEADS = 1;
const uint CHUNKS_PER_HEAD = 8;

layout(binding = 0) readonly buffer Queries { uvec4 queries[]; };
layout(binding = 1) readonly buffer Keys { uvec4 keys[]; };
layout(binding = 2) readonly buffer Values { uvec4 values[]; };
layout(binding = 3) writeonly buffer Products { vec2 products[]; };
layout(push_constant) uniform Lengths { uint tokens; };

float dot_halves(uvec4 a, uvec4 b) {
    float sum = 0;
    for (uint word = 0; word < 4; word++) {
        sum += dot(unpackHalf2x16(a[word]), unpackHalf2x16(b[word]));
    }
    return sum;
}

void main() {
    uvec2 id = gl_GlobalInvocationID.xy;
    if (id.x >= tokens * HEADS) {
        return;
    }
    uint query = id.y * HEADS + id.x % HEADS;
    uint cached = id.y * tokens * HEADS + id.x;
    vec2 sums = vec2(0);
    for (uint chunk = 0; chunk < CHUNKS_PER_HEAD; chunk++) {
        uvec4 q = queries[query * CHUNKS_PER_HEAD + chunk];
        uint at = cached * CHUNKS_PER_HEAD + chunk;
        sums += vec2(dot_halves(q, keys[at]), dot_halves(q, values[at]));
    }
    products[cached] = sums;
}
