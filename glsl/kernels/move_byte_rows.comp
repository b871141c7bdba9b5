#version 450
// Rows of any bytes into a contiguous destination. An invocation lays one contiguous stretch of the source after
// another over its chunk, and for most chunks one is all it takes.
#include "common/kernel.glsl"
#include "common/rows.glsl"

void main() {
    if (invocation_index() >= next_word()) return;
    uint first_chunk = next_word();
    uint last_word = next_word();
    Rows rows = next_rows();
    uint row = 16 * invocation_index();
    uint column = divmod(row, rows.extent);

    uvec4 chunk = rows.fill;
    uint row_stage = cursor;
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
    destination_chunks[first_chunk + invocation_index()] = chunk;
}
