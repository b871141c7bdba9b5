// What the kernels of one radix sort pass share.
#include "ops/reshape.glsl"

EXPORT const uint WORKGROUP_SIZE = 128;
// Entries that one workgroup counts and places.
EXPORT const uint TILE = 2048;
EXPORT const uint MAX_DIGIT_BITS = 9;
const uint MAX_DIGITS = 1 << MAX_DIGIT_BITS;

// The entries lie in rows of one length, which are sorted separately. A workgroup takes one tile of one row.
struct Pass {
    uint row, tile;
    // Of each row.
    uint row_length, tiles;
    uint shift;
    uint digits;
    // Whether there are so few tiles that each sums the counts of all, and no scan runs.
    bool has_few_tiles;
    // The entries of this workgroup's tile. There are none if the grid has one too many.
    uint first, end;
};

Pass next_pass() {
    Pass pass;
    pass.row = workgroup_index();
    bool exists = pass.row < next_word();
    Divisor tiles = next_divisor();
    pass.tile = divmod(pass.row, tiles);
    pass.tiles = tiles.size;
    pass.row_length = next_word();
    pass.shift = next_word();
    pass.digits = next_word();
    pass.has_few_tiles = next_word() != 0;
    pass.first = pass.row * pass.row_length + pass.tile * TILE;
    pass.end = exists ? min(pass.first + TILE, (pass.row + 1) * pass.row_length) : 0;
    return pass;
}

uint digit_of(Pass pass, uint key) {
    return (key >> pass.shift) & (pass.digits - 1);
}

// For a scan, a row's counts are ordered by digit and then tile, which gives each its first place.
uint count_index(Pass pass, uint digit, uint tile) {
    return pass.row * pass.tiles * pass.digits + (pass.has_few_tiles ? tile * pass.digits + digit : digit * pass.tiles + tile);
}
