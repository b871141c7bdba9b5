#version 450
// A transpose. A workgroup reads a tile's columns, which are contiguous in the source, into shared
// memory a word at a time, and writes its rows, which are contiguous in the destination, as chunks.
#include "common/kernel.glsl"
#include "common/stage.glsl"
#include "common/units.glsl"

layout(constant_id = 2) const Form SOURCE_FORM = 0;
layout(constant_id = 3) const Form ROW_FORM = 0;
// Whether a tile's rows follow each other in the destination, and are written as one run.
layout(constant_id = 4) const bool JOINS_ROWS = false;
// Whether each place in the tile is a cell of several units, such as the channels of a pixel.
layout(constant_id = 5) const bool HAS_CELLS = false;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };

// Together these fit the 16 KiB of shared memory that every device has.
EXPORT const uint TILE_WORDS = 2304;
EXPORT const uint MAX_COLUMNS = 768;
shared uint tile[TILE_WORDS];
shared uint column_starts[MAX_COLUMNS];

uint locate(Form form, uint index) {
    Lanes lanes = start_lanes(uvec4(index), bvec4(true));
    apply_stage(form, OF_SOURCE, lanes);
    return lanes.index.x;
}

// The four bytes from any byte of the source on. Those past the binding are never used.
uint load_word(uint byte, uint last_word) {
    uint word = source_words[min(byte / 4, last_word)];
    if (unit >= 4) return word;
    uint shift = 8 * (byte % 4);
    return word >> shift | source_words[min(byte / 4 + 1, last_word)] << 1 << (31 - shift);
}

uvec4 append_from_tile(uvec4 bits, uvec4 byte) {
    uvec4 at = byte / 4;
    if (unit == 8) return uvec4(tile[at.x], tile[at.x + 1], tile[at.y], tile[at.y + 1]);
    return append(bits, uvec4(tile[at.x], tile[at.y], tile[at.z], tile[at.w]) >> (8 * (byte % 4)));
}

void main() {
    uint plane = workgroup_index();
    if (plane >= next_word()) return;
    uvec2 plane_shape = next_pair();
    uint tile_rows = next_word();
    uint last_word = next_word();
    Divisor tiles_down = next_divisor();
    Divisor tiles_across = next_divisor();
    Divisor tile_columns = next_divisor();
    Divisor column_words = next_divisor();
    Divisor chunks_per_run = next_divisor();
    Divisor cell;
    cell.size = 1;
    if (HAS_CELLS) cell = next_divisor();

    uint first_column = divmod(plane, tiles_across) * tile_columns.size;
    uint first_row = divmod(plane, tiles_down) * tile_rows;
    uint rows = min(tile_rows, plane_shape.x - first_row);
    uint columns = min(tile_columns.size, plane_shape.y - first_column);
    first_row += plane * plane_shape.x;
    // An odd pitch spreads a row over the banks.
    uint pitch = column_words.size | 1;
    uint thread = gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x;

    // Every thread locates one column, even one past the tile, because that moves its cursor on to the
    // row stage.
    uint source_stage = cursor;
    uint corner = first_row * plane_shape.y + first_column;
    uint first_start = locate(SOURCE_FORM, corner + thread);
    uint row_stage = cursor;
    if (thread < columns) column_starts[thread] = first_start;
    for (uint column = thread + threads; column < columns; column += threads) {
        cursor = source_stage;
        column_starts[column] = locate(SOURCE_FORM, corner + column);
    }
    barrier();

    for (uint at = thread; at < columns * column_words.size; at += threads) {
        uint column = at;
        uint word = divmod(column, column_words);
        tile[column * pitch + word] = load_word(column_starts[column] * unit + 4 * word, last_word);
    }
    barrier();

    uint run_length = (JOINS_ROWS ? rows * columns : columns) * cell.size;
    for (uint at = thread; at < (JOINS_ROWS ? 1 : rows) * chunks_per_run.size; at += threads) {
        uint run = at;
        uint chunk_in_run = divmod(run, chunks_per_run);
        cursor = row_stage;
        uint start = locate(ROW_FORM, first_row + run) + first_column * cell.size;

        uint first_unit = chunk_in_run * units_per_chunk() - place_in_chunk(start);
        Chunk chunk = Chunk(uvec4(0), uvec4(0));
        [[unroll]] for (uint iteration = 0; iteration < iterations(); iteration++) {
            uvec4 position = first_unit + 4 * iteration + LANE;
            bvec4 in_run = lessThan(position, uvec4(run_length));
            uvec4 column = mix(uvec4(0), position, in_run), row = uvec4(run);
            uvec4 part = HAS_CELLS ? divmod(column, cell) : uvec4(0);
            if (JOINS_ROWS) {
                row = column;
                column = divmod(row, tile_columns);
            }
            chunk.bits = append_from_tile(chunk.bits, 4 * pitch * column + unit * (row * cell.size + part));
            chunk.mask = append_mask(chunk.mask, in_run);
        }
        store_masked(chunk_of(start) + chunk_in_run, chunk, unit);
    }
}
