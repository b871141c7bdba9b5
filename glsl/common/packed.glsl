// The packed layout: 2x2 blocks of the last two axes, each one texel of four lanes.

// The row and column of each lane within its block.
const uvec4 LANE_ROW = uvec4(0, 0, 1, 1);
const uvec4 LANE_COLUMN = uvec4(0, 1, 0, 1);

// Along a packed axis, the two positions of a block are closer together than a constant stride
// would put them. `odd` is the difference, so a packed tensor is addressed like a strided one.
uvec4 pair_offset(uvec4 position, uint odd) {
    return (position & 1) * odd;
}
