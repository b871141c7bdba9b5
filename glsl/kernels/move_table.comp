#version 450
// Many small moves in one dispatch. The table starts with a word for each workgroup, which says
// where the row of its move begins. A row has the move's first workgroup, and then its parameters.
#define TABLED
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/runs.glsl"

void main() {
    if (workgroup_index() >= pushed[0]) return;
    cursor = table[workgroup_index()];
    uint first_workgroup = next_word();
#ifdef BY_ADDRESS
    source_address = next_pair();
    destination_address = next_pair();
#endif
    move_runs(invocation_index() - first_workgroup * gl_WorkGroupSize.x);
}
