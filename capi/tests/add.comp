#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer X { int x[]; };
layout(binding = 1) writeonly buffer Y { int y[]; };
layout(push_constant) uniform Pushed { int addend; };

void main() { y[gl_WorkGroupID.x] = x[gl_WorkGroupID.x] + addend; }
