#version 450
// One expert: a linear layer and a ReLU on its own rows, a workgroup for each.
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Extents { uint first_row; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) readonly buffer Weights { float weights[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };

void main() {
    uint width = gl_WorkGroupSize.x, start = (first_row + gl_WorkGroupID.x) * width, column = gl_LocalInvocationID.x;
    float sum = 0;
    for (uint at = 0; at < width; at++) sum += x[start + at] * weights[at * width + column];
    y[start + column] = max(sum, 0);
}
