// `bounds: error`: finds the first index tuple that is out of range.
#include "common/stage.glsl"

layout(constant_id = 1) const Form FORM = 0;

// Each word is filled with ones before a run, which means that no tuple is bad.
layout(binding = 1) buffer Verdicts { uint first_bad_tuples[]; };

void check_tuple(uint tuple, uint verdict) {
    if (tuple >= next_word()) return;
    Lanes lanes = start_lanes(uvec4(tuple), bvec4(true));
    apply_stage(FORM | ONE_LANE, OF_DESTINATION, lanes);
    if (!lanes.pending.x && !lanes.elsewhere.x) atomicMin(first_bad_tuples[verdict], tuple);
}
