#version 450
// Rows of any bytes into a contiguous destination. A *seam* is a chunk in which a row, or its data, begins or ends.
#include "common/kernel.glsl"
#include "common/rows.glsl"

// Whether seams are rare enough to be left for last.
layout(constant_id = 3) const bool HAS_LONG_ROWS = false;
// With long rows, an invocation has one chunk in each lane, a workgroup's width apart.
EXPORT const uint CHUNKS_PER_INVOCATION = 4;

// Lays one contiguous stretch of the source after another over a chunk.
uvec4 fetch_seam(Rows rows, uint at, uint last_word) {
    uint row = 16 * at, row_stage = cursor;
    uint column = divmod(row, rows.extent);
    uvec4 chunk = rows.fill;
    for (int done = 0; done < 16;) {
        cursor = row_stage;
        Lanes start = locate_rows(ROW_FORM | ONE_LANE, rows, uvec4(row));
        int position = int(wrap(rows, uvec4(column - rows.border_before)).x);
        int in_source = int(rows.source_length) - position, count = int(rows.extent.size - column);
        if (ROW_BORDER == WRAPPED) count = min(count, in_source);

        uvec4 bytes = load_bytes(start.index.x + position - done, last_word);
        uvec4 mask = byte_mask(done + max(-position, 0), start.pending.x ? done + min(count, in_source) : 0);
        chunk = (chunk & ~mask) | (bytes & mask);
        done += count;
        column += count;
        row += uint(column == rows.extent.size);
        column = column == rows.extent.size ? 0 : column;
    }
    return chunk;
}

// Moves the chunks that are all data or all fill. Returns a bit for each lane that has a seam instead.
uint move_plain_chunks(Rows rows, uvec4 at, bvec4 exists, uint first_chunk, uint last_word) {
    uvec4 numbers = 16 * at;
    uvec4 columns = divmod(numbers, rows.extent);
    Lanes starts = locate_rows(ROW_FORM, rows, numbers);
    // Positions in the leading border wrap to huge ones.
    uvec4 positions = wrap(rows, columns - rows.border_before);
    bvec4 is_plain = lessThan(columns, uvec4(rows.extent.size - 15)), has_data = bvec4(true);
    if (ROW_BORDER != NO_BORDER) {
        has_data = both(starts.pending, lessThan(positions + 15, uvec4(rows.source_length + 15)));
        is_plain = both(is_plain, either(not(has_data), lessThan(positions, uvec4(max(rows.source_length, 15) - 15))));
    }

    uvec4 chunks[CHUNKS_PER_INVOCATION];
    [[unroll]] for (uint lane = 0; lane < CHUNKS_PER_INVOCATION; lane++) {
        chunks[lane] = mix(rows.fill, load_bytes(starts.index[lane] + positions[lane], last_word), bvec4(has_data[lane]));
    }
    [[unroll]] for (uint lane = 0; lane < CHUNKS_PER_INVOCATION; lane++) {
        if (exists[lane] && is_plain[lane]) destination_chunks[first_chunk + at[lane]] = chunks[lane];
    }
    uvec4 seams = mix(uvec4(0), uvec4(1) << LANE, both(exists, not(is_plain)));
    return seams.x | seams.y | seams.z | seams.w;
}

void main() {
    uint chunks = next_word();
    uint first_chunk = next_word();
    uint last_word = next_word();
    Rows rows = next_rows();
    uint row_stage = cursor;

    uint each = HAS_LONG_ROWS ? CHUNKS_PER_INVOCATION : 1;
    uvec4 at = (each * workgroup_index() + LANE) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (at.x >= chunks) return;
    uint seams = HAS_LONG_ROWS ? move_plain_chunks(rows, at, lessThan(at, uvec4(chunks)), first_chunk, last_word) : 1;
    for (; seams != 0; seams &= seams - 1) {
        cursor = row_stage;
        uint seam = at.x + findLSB(seams) * gl_WorkGroupSize.x;
        destination_chunks[first_chunk + seam] = fetch_seam(rows, seam, last_word);
    }
}
