#version 450
// A slice or constant pad whose rows are contiguous but do not line up with chunks. A chunk touches
// at most two rows, so it costs two addresses however small the elements are.
#include "common/kernel.glsl"
#include "common/stage.glsl"
#include "common/chunk.glsl"

// 4 if rows start and end on words, otherwise 1. Lengths and addresses are in these units.
layout(constant_id = 1) const uint UNIT = 4;
// The form of the stage that locates a row.
layout(constant_id = 2) const Form ROW_FORM = 0;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };

const uvec4 WORD = uvec4(0, 1, 2, 3);

struct Row {
    uint size;
    uint border_before;
    uint source_size;
};

// Words outside the binding are never used, so any bound one can stand in for them.
uvec4 load_words(uvec4 at, uint last_word) {
    at = min(at, last_word);
    return uvec4(source_words[at.x], source_words[at.y], source_words[at.z], source_words[at.w]);
}

// `starts` and `exists` are those of the chunk's first row and the next.
uvec4 join_words(Row row, uint column, uvec2 starts, bvec2 exists, uvec4 fill, uint last_word) {
    uvec2 position = column - row.border_before - uvec2(0, row.size);
    bvec4 in_first = bvec4(true, lessThan(uvec3(column), row.size - WORD.yzw));
    if (!has(ROW_FORM, MASKS)) {
        uvec2 address = starts + position;
        return load_words(mix(address.yyyy, address.xxxx, in_first) + WORD, last_word);
    }
    // Positions before a row or past it wrap to huge ones, and so do all of a row in the border.
    position = mix(uvec2(-16), position, exists);
    uvec4 in_row = mix(position.yyyy, position.xxxx, in_first) + WORD;
    uvec4 words = load_words(mix(starts.yyyy, starts.xxxx, in_first) + in_row, last_word);
    return mix(fill, words, lessThan(in_row, uvec4(row.source_size)));
}

// Ones in the first `count` bytes of a chunk.
uvec4 leading_bytes(int count) {
    uvec4 half_bits = 4 * uvec4(clamp(count - 4 * ivec4(WORD), 0, 4));
    // A single shift by 32 is undefined.
    return ~(uvec4(~0u) << half_bits << half_bits);
}

// Lays one row's bytes over the chunk, which starts `column` bytes into that row or, if negative, before it.
uvec4 overlay_bytes(uvec4 chunk, Row row, uint row_start, uint column, uint last_word) {
    int position = int(column - row.border_before);
    int address = int(row_start) + position;
    uint word = uint(address >> 2);
    uint shift = 8 * uint(address & 3);
    uvec4 words = load_words(word + WORD, last_word);
    uvec4 following = uvec4(words.yzw, source_words[min(word + 4, last_word)]);
    uvec4 bytes = words >> shift | following << 1 << (31 - shift);
    uvec4 mask = leading_bytes(int(row.source_size) - position) & ~leading_bytes(-position);
    return (chunk & ~mask) | (bytes & mask);
}

uvec4 fetch(Row row, uint column, uvec2 starts, bvec2 exists, uvec4 chunk, uint last_word) {
    if (UNIT == 4) return join_words(row, column, starts, exists, chunk, last_word);
    if (exists.x) chunk = overlay_bytes(chunk, row, starts.x, column, last_word);
    if (exists.y && column + 16 > row.size) chunk = overlay_bytes(chunk, row, starts.y, column - row.size, last_word);
    return chunk;
}

// An invocation's chunks are a workgroup's width apart. The two rows of each fill a stage's four lanes.
EXPORT const uint CHUNKS_PER_INVOCATION = 2;

void main() {
    uint chunks = next_word();
    uint first_chunk = next_word();
    uint last_word = next_word();
    Divisor extent = next_divisor();
    Row row = Row(extent.size, 0, extent.size);
    uvec4 fill = uvec4(0);
    if (has(ROW_FORM, MASKS)) {
        row.border_before = next_word();
        row.source_size = next_word();
        fill = next_pair().xyxy;
    }

    uvec2 at = (CHUNKS_PER_INVOCATION * workgroup_index() + uvec2(0, 1)) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (at.x >= chunks) return;
    uvec4 first_rows = at.xxyy * (16 / UNIT);
    uvec4 columns = divmod(first_rows, extent);
    Lanes rows = start_lanes(first_rows + uvec4(0, 1, 0, 1), bvec4(true));
    apply_stage(ROW_FORM, OF_SOURCE, rows);

    uvec4 first = fetch(row, columns.x, rows.index.xy, rows.pending.xy, fill, last_word);
    uvec4 second = fetch(row, columns.z, rows.index.zw, rows.pending.zw, fill, last_word);
    destination_chunks[first_chunk + at.x] = first;
    if (at.y < chunks) destination_chunks[first_chunk + at.y] = second;
}
