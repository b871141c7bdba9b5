#version 450
// Rows of whole words that do not line up with the chunks of a contiguous destination. A chunk touches at most
// two rows, so it costs two addresses.
#include "common/kernel.glsl"
#include "common/rows.glsl"

// `starts` and `exists` are those of the chunk's first row and the next.
uvec4 fetch(Rows rows, uint column, uvec2 starts, bvec2 exists, uint last_word) {
    uvec2 position = column - rows.border_before - uvec2(0, rows.extent.size);
    bvec4 in_first = bvec4(true, lessThan(uvec3(column), rows.extent.size - LANE.yzw));
    if (ROW_BORDER == NO_BORDER) {
        uvec2 address = starts + position;
        return load_words(mix(address.yyyy, address.xxxx, in_first) + LANE, last_word);
    }
    // Positions before a row or past it wrap to huge ones, and so do all of a row in the border.
    position = mix(uvec2(-16), position, exists);
    uvec4 in_row = wrap(rows, mix(position.yyyy, position.xxxx, in_first) + LANE);
    uvec4 words = load_words(mix(starts.yyyy, starts.xxxx, in_first) + in_row, last_word);
    return mix(rows.fill, words, lessThan(in_row, uvec4(rows.source_length)));
}

// An invocation's chunks are a workgroup's width apart. The two rows of each fill a stage's four lanes.
EXPORT const uint CHUNKS_PER_INVOCATION = 2;

void main() {
    uint chunks = next_word();
    uint first_chunk = next_word();
    uint last_word = next_word();
    Rows rows = next_rows();

    uvec2 at = (CHUNKS_PER_INVOCATION * workgroup_index() + uvec2(0, 1)) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (at.x >= chunks) return;
    uvec4 first_rows = 4 * at.xxyy;
    uvec4 columns = divmod(first_rows, rows.extent);
    Lanes starts = locate_rows(ROW_FORM, rows, first_rows + uvec4(0, 1, 0, 1));

    uvec4 first = fetch(rows, columns.x, starts.index.xy, starts.pending.xy, last_word);
    uvec4 second = fetch(rows, columns.z, starts.index.zw, starts.pending.zw, last_word);
    destination_chunks[first_chunk + at.x] = first;
    if (at.y < chunks) destination_chunks[first_chunk + at.y] = second;
}
