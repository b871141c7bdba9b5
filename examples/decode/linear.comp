// y = x weights + bias. An invocation takes eight columns of every row, so the weights are read once.
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Extents { uint rows; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) readonly buffer Weights { uvec4 weights[]; };
layout(binding = 3) readonly buffer Bias { mat2x4 bias[]; };
layout(binding = 4) writeonly buffer Y { mat2x4 y[]; };
layout(push_constant) uniform Pushed { uint inputs, outputs, has_gelu; };

vec4 widen(uvec2 halves) { return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y)); }

vec4 gelu(vec4 v) { return 0.5 * v * (1 + tanh(clamp(0.7978846 * (v + 0.044715 * v * v * v), -10, 10))); }

void main() {
    uint column = gl_GlobalInvocationID.x, columns = outputs / 8, live = rows;
    if (column >= columns) return;
    mat2x4 sums[SEQUENCES];
    for (uint row = 0; row < SEQUENCES; row++) sums[row] = bias[column];
    for (uint at = 0; at < inputs; at++) {
        uvec4 halves = weights[at * columns + column];
        mat2x4 own = mat2x4(widen(halves.xy), widen(halves.zw));
        for (uint row = 0; row < SEQUENCES; row++) sums[row] += own * x[min(row, max(live, 1) - 1) * inputs + at];
    }
    for (uint row = 0; row < SEQUENCES; row++) {
        if (row < live) y[row * columns + column] = has_gelu != 0 ? mat2x4(gelu(sums[row][0]), gelu(sums[row][1])) : sums[row];
    }
}
