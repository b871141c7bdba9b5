// slice: an element lies at the window's start, plus a stride for each step along each axis.
// Arithmetic wraps, so a negative stride needs no special case.

uvec4 slice_start(uint start) {
    return uvec4(start);
}

uvec4 slice_offset(uvec4 position, uint stride) {
    return position * stride;
}
