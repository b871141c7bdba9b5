#version 450
// A move of whole chunks into a destination that is strided or looked up, such as a scatter of rows.
// Each of the four lanes moves one chunk, a workgroup's width apart, so four loads are in flight at once.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/fetch.glsl"

layout(constant_id = 4) const Form DESTINATION_FORM = 0;

void main() {
    uvec4 index = (LANES * workgroup_index() + LANE) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    Lanes to = start_lanes(index, lessThan(index, uvec4(next_word())));
    apply_stage(DESTINATION_FORM, OF_DESTINATION, to);
    Lanes from = follow_map(index, to.pending);

    uvec4 chunks[4];
    [[unroll]] for (uint lane = 0; lane < 4; lane++) chunks[lane] = fetch_chunk(from, lane);
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (to.pending[lane] && !from.elsewhere[lane]) destination_chunk(to.index[lane]) = chunks[lane];
    }
}
