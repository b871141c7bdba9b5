#version 450
// A slice or constant pad whose rows are contiguous but do not line up with chunks. A chunk touches
// at most two rows, so it costs two addresses however small the elements are.
#include "common/kernel.glsl"
#include "common/stage.glsl"
#include "common/chunk.glsl"

// 4 if rows start and end on words, otherwise 1. Lengths and addresses are in these units.
layout(constant_id = 1) const uint UNIT = 4;
// The form of the stage that locates a row.
layout(constant_id = 2) const uint ROW_FORM = 0;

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

uvec4 join_words(Row row, uint first_column, Lanes rows, uvec4 fill, uint last_word) {
    uvec4 column = first_column + WORD;
    bvec4 in_second = greaterThanEqual(column, uvec4(row.size));
    column = mix(column, column - row.size, in_second);
    bvec4 inside = bvec4(true);
    if (has(ROW_FORM, MASKS)) {
        inside = both(
            mix(rows.pending.xxxx, rows.pending.yyyy, in_second),
            pad_constant(column, row.border_before, row.source_size - 1));
    }
    return mix(fill, load_words(mix(rows.index.xxxx, rows.index.yyyy, in_second) + column, last_word), inside);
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

void main() {
    if (invocation_index() >= next_word()) return;
    uint first_chunk = next_word();
    uint last_word = next_word();
    Extent extent = next_extent();
    Row row = Row(extent.size, 0, extent.size);
    uvec4 chunk = uvec4(0);
    if (has(ROW_FORM, MASKS)) {
        row.border_before = next_word();
        row.source_size = next_word();
        chunk = next_pair().xyxy;
    }

    uint first_row = invocation_index() * (16 / UNIT);
    uint column = peel(first_row, extent);
    Lanes rows = start_lanes(first_row + WORD, bvec4(true));
    apply_stage(ROW_FORM, OF_SOURCE, rows);

    if (UNIT == 4) {
        chunk = join_words(row, column, rows, chunk, last_word);
    } else {
        if (rows.pending.x) chunk = overlay_bytes(chunk, row, rows.index.x, column, last_word);
        if (rows.pending.y && column + 16 > row.size) {
            chunk = overlay_bytes(chunk, row, rows.index.y, column - row.size, last_word);
        }
    }
    destination_chunks[first_chunk + invocation_index()] = chunk;
}
