// pad: the source starts `before` positions into the axis, and a border lies around it.

// Turns coordinates of the result into positions in the source, and tells which exist there.
// A coordinate in the leading border wraps to a huge position, so one comparison covers both sides.
bvec4 pad_constant(inout uvec4 position, uint before, uint last) {
    position -= before;
    return lessThanEqual(position, uvec4(last));
}

// The borders that repeat the source. `edge` needs only the clamp and `wrap` only the period;
// `reflect` and `symmetric` also run backwards through the second half of each period.
uvec4 pad_repeat(uvec4 position, uint highest, Divisor period, uint mirror) {
    uvec4 clamped = uvec4(clamp(ivec4(position), 0, int(highest)));
    uvec4 phase = divmod(clamped, period);
    return min(phase, mirror - phase);
}
