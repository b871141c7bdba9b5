#version 450
// The first k entries of each tile of a row, in order, with no sort. A team of at least k threads takes a tile.
//
// Each thread finds the least of its own entries. At least k entries are no greater than the k-th least of those, so all
// others are dropped. Few remain, and each finds its rank by counting.
#include "common/kernel.glsl"
#include "ops/reshape.glsl"
#include "common/ranking.glsl"

EXPORT const uint WORKGROUP_SIZE = 128;
EXPORT const uint MIN_TEAM = 4;
// The room in the list for each thread. The host gives a thread so few entries that what remains always fits.
EXPORT const uint LISTED_EACH = 14;

// Whether it reads the entries that an earlier pass has picked, and whether it leaves its own for a later one.
layout(constant_id = 1) const bool READS_ENTRIES = false;
layout(constant_id = 2) const bool WRITES_ENTRIES = false;

shared uvec2 least[WORKGROUP_SIZE];
shared uvec2 limits[WORKGROUP_SIZE / MIN_TEAM];
shared uint counts[WORKGROUP_SIZE / MIN_TEAM];
shared uvec2 list[WORKGROUP_SIZE * LISTED_EACH];

uint row, candidates, end;

uvec2 candidate(uint at) {
    uint clamped = min(at, end - 1);
    return mix(NO_ENTRY, READS_ENTRIES ? entries[row * candidates + clamped] : entry_of(row, clamped), bvec2(at < end));
}

void store_entry(uint at, uvec2 entry) {
    destination_word(2 * at) = entry.x;
    destination_word(2 * at + 1) = entry.y;
}

void main() {
    next_ranking();
    uint all_tiles = next_word(), log_team = next_word(), tile_length = next_word();
    candidates = next_word();
    uint thread = gl_LocalInvocationID.x, size = 1 << log_team, member = thread & (size - 1), team = thread >> log_team;
    uint tile = invocation_index() >> log_team;
    row = tile;
    uint first = divmod(row, next_divisor()) * tile_length + member;
    end = tile < all_tiles ? min(first - member + tile_length, candidates) : 0;

    // Four loads are in flight at once.
    uvec2 own = NO_ENTRY;
    for (uint at = first; at < end; at += 4 * size) {
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            uvec2 entry = candidate(at + lane * size);
            own = mix(own, entry, bvec2(comes_before(entry, own)));
        }
    }
    least[thread] = own;
    if (member == 0) {
        limits[team] = NO_ENTRY;
        counts[team] = 0;
    }
    barrier();
    uint rank = 0;
    for (uint other = 0; other < size; other++) rank += uint(comes_before(least[thread - member + other], own));
    if (rank + 1 == ranking.k && own.y != NO_ENTRY.y) limits[team] = own;
    barrier();

    uvec2 limit = limits[team];
    uint start = (thread - member) * LISTED_EACH;
    for (uint at = first; at < (rank < ranking.k ? end : 0); at += 4 * size) {
        uvec2 four[4];
        [[unroll]] for (uint lane = 0; lane < 4; lane++) four[lane] = candidate(at + lane * size);
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            if (four[lane].y != NO_ENTRY.y && !comes_before(limit, four[lane])) list[start + atomicAdd(counts[team], 1)] = four[lane];
        }
    }
    barrier();

    uint count = counts[team];
    for (uint at = member; at < count; at += size) {
        uvec2 entry = list[start + at];
        rank = 0;
        for (uint other = 0; other < count; other++) rank += uint(comes_before(list[start + other], entry));
        if (rank < ranking.k && WRITES_ENTRIES) store_entry(tile * ranking.k + rank, entry);
        if (rank < ranking.k && !WRITES_ENTRIES) store_result(row, rank, entry.y);
    }
    // A row's last tile may be short.
    if (WRITES_ENTRIES && end > 0 && count + member < ranking.k) store_entry(tile * ranking.k + count + member, NO_ENTRY);
}
