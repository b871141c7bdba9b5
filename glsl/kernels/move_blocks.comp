#version 450
// A slice, constant pad or transpose into whole texels, where rows and columns are each one axis of the
// source. A texel then costs one address, and its lanes lie at fixed distances from that.
#include "common/kernel.glsl"
#include "common/fetch.glsl"

// Which positions along an axis are in the source. `border` has the padding before it, and its last position.
bvec4 in_source(uvec4 position, uvec2 border) {
    return pad_constant(position, border.x, border.y);
}

void main() {
    uint texels = next_word();
    uint first_chunk = next_word();
    uvec2 size = next_pair();
    Divisor texel_rows = next_divisor();
    Divisor texel_columns = next_divisor();
    uvec2 block_strides = next_pair();
    uvec2 upper_lanes = next_pair();
    uvec4 lane_offsets = uvec4(upper_lanes, next_pair());
    bool has_border = has(SOURCE_FORM, PADS);
    uvec2 row_border = has_border ? next_pair() : uvec2(0);
    uvec2 column_border = has_border ? next_pair() : uvec2(0);
    uint fill = has_border ? next_word() : 0;
    uint planes_stage = cursor;
    if (invocation_index() * iterations() >= texels) return;

    uvec4 chunk = uvec4(0);
    [[unroll]] for (uint iteration = 0; iteration < iterations(); iteration++) {
        uint plane = invocation_index() * iterations() + iteration;
        bvec4 exists = bvec4(iteration == 0 || plane < texels);
        uint block_column = divmod(plane, texel_columns);
        uint block_row = divmod(plane, texel_rows);
        cursor = planes_stage;
        Lanes start = start_lanes(uvec4(plane), bvec4(true));
        apply_stage(SOURCE_FORM, OF_SOURCE, start);

        uvec4 row = 2 * block_row + LANE_ROW, column = 2 * block_column + LANE_COLUMN;
        bvec4 in_rows = either(equal(LANE_ROW, uvec4(0)), lessThan(row, size.xxxx));
        exists = both(exists, both(in_rows, either(equal(LANE_COLUMN, uvec4(0)), lessThan(column, size.yyyy))));
        bvec4 is_read = exists;
        if (has_border) {
            is_read = both(both(is_read, start.pending), both(in_source(row, row_border), in_source(column, column_border)));
        }
        uvec4 at = start.index + block_row * block_strides.x + block_column * block_strides.y + lane_offsets;
        uvec4 elements = load_narrow(mix(uvec4(0), at, is_read));
        chunk = append(chunk, mix(mix(uvec4(0), uvec4(fill), exists), elements, is_read));
    }
    destination_chunks[first_chunk + invocation_index()] = chunk;
}
