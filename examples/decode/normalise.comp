// Layer normalisation, a workgroup for each row.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Scale { float scale[]; };
layout(binding = 2) readonly buffer Bias { float bias[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };

shared vec2 parts[64];

void main() {
    uint own = gl_LocalInvocationID.x, first = gl_WorkGroupID.x * WIDTH;
    vec2 sums = vec2(0);
    for (uint at = own; at < WIDTH; at += 64) sums += vec2(1, x[first + at]) * x[first + at];
    parts[own] = sums;
    barrier();
    sums = vec2(0);
    for (uint other = 0; other < 64; other++) sums += parts[other];
    float mean = sums.x / WIDTH, factor = inversesqrt(sums.y / WIDTH - mean * mean + 1e-5);
    for (uint at = own; at < WIDTH; at += 64) y[first + at] = (x[first + at] - mean) * factor * scale[at] + bias[at];
}
