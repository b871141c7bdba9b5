#version 450
// Rows that are contiguous on both sides, wherever they lie. A few neighbouring invocations locate a row once and go
// along it together, so a row that is dropped, or that another dispatch serves, costs next to nothing.
#define CAN_TAKE_ADDRESSES
#include "common/kernel.glsl"
#include "common/stage.glsl"
#include "common/chunk.glsl"
#include "common/bytes.glsl"

// 16 if rows are whole chunks, 4 if they are whole words, and otherwise 1. Lengths and addresses are in these units.
layout(constant_id = 1) const uint UNIT = 16;
layout(constant_id = 2) const Form SOURCE_FORM = 0;
layout(constant_id = 3) const Form DESTINATION_FORM = 0;

// So many loads are in flight at once, if rows are whole chunks.
EXPORT const uint CHUNKS_AT_ONCE = 4;

void main() {
    uint row = invocation_index();
    if (row >= next_word()) return;
    Divisor team = next_divisor();
    uint member = divmod(row, team);
    uint length = next_word();
    uint last_word = next_word();
    Lanes to = start_lanes(uvec4(row), bvec4(true));
    apply_stage(DESTINATION_FORM | ONE_LANE, OF_DESTINATION, to);
    Lanes from = start_lanes(uvec4(row), to.pending);
    apply_stage(SOURCE_FORM | ONE_LANE, OF_SOURCE, from);
    if (!to.pending.x || from.elsewhere.x) return;
    uvec4 fill = uvec2(from.fill_low.x, from.fill_high.x).xyxy;
    bvec4 is_loaded = from.pending.xxxx;

    if (UNIT == 16) {
        for (uint first = member; first < length; first += CHUNKS_AT_ONCE * team.size) {
            uvec4 at = first + LANE * team.size, chunks[CHUNKS_AT_ONCE];
            uvec4 addresses = mix(uvec4(0), from.index.x + min(at, length - 1), is_loaded);
            [[unroll]] for (uint lane = 0; lane < CHUNKS_AT_ONCE; lane++) chunks[lane] = source_chunk(addresses[lane]);
            [[unroll]] for (uint lane = 0; lane < CHUNKS_AT_ONCE; lane++) {
                if (at[lane] < length) destination_chunk(to.index.x + at[lane]) = mix(fill, chunks[lane], is_loaded);
            }
        }
        return;
    }
    // Chunks are aligned in the destination, so the first may begin before the row does.
    uint start = to.index.x * UNIT;
    for (int at = int(16 * member - start % 16); at < int(length * UNIT); at += int(16 * team.size)) {
        uint address = from.pending.x ? from.index.x * UNIT + at : 0;
        uvec4 bytes = UNIT == 4 ? load_words(uint(int(address) >> 2) + LANE, last_word) : load_bytes(address, last_word);
        Chunk chunk = Chunk(mix(fill, bytes, is_loaded), byte_mask(-at, int(length * UNIT) - at));
        store_masked((start + at) / 16, chunk, UNIT);
    }
}
