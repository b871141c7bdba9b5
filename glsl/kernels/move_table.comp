#version 450
// Many small moves in one dispatch. The table starts with a word for each workgroup, which says
// where the row of its move begins. A row has the move's first workgroup, and then its parameters.
#define TABLED
#include "common/kernel.glsl"
#include "common/runs.glsl"

void main() {
    if (workgroup_index() >= pushed[0]) return;
    cursor = table[workgroup_index()];
    uint first_workgroup = next_word();
    move_runs(invocation_index() - first_workgroup * gl_WorkGroupSize.x);
}
