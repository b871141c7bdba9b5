#version 450
// Many small checks in one dispatch, with a table like that of `move_table.comp`.
#define TABLED
#include "common/kernel.glsl"
#include "common/verdict.glsl"

void main() {
    if (workgroup_index() >= pushed[0]) return;
    cursor = table[workgroup_index()];
    uint first_workgroup = next_word();
    uint verdict = next_word();
    check_tuple(invocation_index() - first_workgroup * gl_WorkGroupSize.x, verdict);
}
