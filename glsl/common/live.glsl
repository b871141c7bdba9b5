// Work on just the live part of a value, whose extents are known only when the plan runs.
//
// The grid then counts live results, and all other parameters are as at the bounds. `live_box.rs` writes the box, at the
// start of the uniform buffer.

layout(constant_id = 23) const bool IS_LIVE = false;

// A quad of words for the whole, and one for each inner axis.
EXPORT const uint BOX_WORDS = 72;
// The side, if any, that has only the live elements, with no gaps between them.
EXPORT const uint COMPACT_SOURCE = 1;
EXPORT const uint COMPACT_DESTINATION = 2;
// No dispatch has as many results.
const uint NOT_LIVE = 0x7fffffff;

uvec4 live_index;

// The index at the bounds of each live result.
uvec4 enter_box(uvec4 index) {
    if (!IS_LIVE) return index;
    overflow_start = BOX_WORDS;
    live_index = index;
    uint count = overflow[0].x, outermost_stride = overflow[0].y, inner_axes = overflow[0].z;
    uvec4 whole = uvec4(0);
    for (uint axis = 1; axis <= inner_axes; axis++) {
        uvec4 own = overflow[axis];
        whole += divmod(index, Divisor(own.x, own.y)) * own.z;
    }
    return mix(uvec4(NOT_LIVE), whole + index * outermost_stride, lessThan(live_index, uvec4(count)));
}

uvec4 index_on_side(uint side, uvec4 index) {
    return IS_LIVE ? mix(index, live_index, bvec4(overflow[0].w == side)) : index;
}
