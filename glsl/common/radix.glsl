// What the kernels of one radix sort pass share.

EXPORT const uint WORKGROUP_SIZE = 128;
// Entries that one workgroup counts and places.
EXPORT const uint TILE = 2048;
EXPORT const uint MAX_DIGIT_BITS = 9;
const uint MAX_DIGITS = 1 << MAX_DIGIT_BITS;
// Counts that one workgroup scans.
EXPORT const uint SCAN_BLOCK = 1024;

struct Pass {
    uint entries;
    uint tiles;
    uint shift;
    uint digits;
    // Whether there are so few tiles that each sums the counts of all, and no scan runs.
    bool has_few_tiles;
};

Pass next_pass() {
    uvec2 sizes = next_pair();
    uvec2 digit = next_pair();
    return Pass(sizes.x, sizes.y, digit.x, digit.y, next_word() != 0);
}

uint digit_of(Pass pass, uint key) {
    return (key >> pass.shift) & (pass.digits - 1);
}

// For a scan, counts are ordered by digit and then tile, which gives each its first place.
uint count_index(Pass pass, uint digit, uint tile) {
    return pass.has_few_tiles ? tile * pass.digits + digit : digit * pass.tiles + tile;
}
