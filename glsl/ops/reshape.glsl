// reshape: an element keeps its row-major index, and the shape decides its coordinates.

// An axis length, with what divides by it without a division.
struct Extent {
    uint size;
    uint multiplier;
};

Extent next_extent() {
    uvec2 words = next_pair();
    return Extent(words.x, words.y);
}

// Takes the innermost coordinate off `index`, leaving the index over the outer axes.
// Exact for indices below 2^31.
uvec4 peel(inout uvec4 index, Extent extent) {
    uvec4 high, low;
    umulExtended(index, uvec4(extent.multiplier), high, low);
    uvec4 outer = (high + index) >> uint(findMSB(2 * extent.size - 1));
    uvec4 coordinate = index - outer * extent.size;
    index = outer;
    return coordinate;
}

uint peel(inout uint index, Extent extent) {
    uvec4 indices = uvec4(index);
    uint coordinate = peel(indices, extent).x;
    index = indices.x;
    return coordinate;
}
