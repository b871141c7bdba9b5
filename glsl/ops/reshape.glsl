// reshape: an element keeps its row-major index, and the shape decides its coordinates.

// An axis length, and the multiplier that turns dividing by it into a multiplication and a shift.
struct Divisor {
    uint size;
    uint multiplier;
};

Divisor next_divisor() {
    uvec2 words = next_pair();
    return Divisor(words.x, words.y);
}

// Divides `index` by an axis length, and returns the remainder: the coordinate along that axis.
// Exact for indices below 2^31.
uvec4 divmod(inout uvec4 index, Divisor divisor) {
    uvec4 high, low;
    umulExtended(index, uvec4(divisor.multiplier), high, low);
    uvec4 outer = (high + index) >> uint(findMSB(2 * divisor.size - 1));
    uvec4 coordinate = index - outer * divisor.size;
    index = outer;
    return coordinate;
}

uint divmod(inout uint index, Divisor divisor) {
    uvec4 indices = uvec4(index);
    uint coordinate = divmod(indices, divisor).x;
    index = indices.x;
    return coordinate;
}
