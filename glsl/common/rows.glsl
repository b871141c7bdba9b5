// A source whose rows are contiguous, with a stage that locates them. `moves/rows.rs` writes the parameters.
#include "common/stage.glsl"
#include "common/chunk.glsl"
#include "common/bytes.glsl"

// One of the three values below.
layout(constant_id = 1) const uint ROW_BORDER = 0;
layout(constant_id = 2) const Form ROW_FORM = 0;

// Every row is all data.
EXPORT const uint NO_BORDER = 0;
// Rows, or their ends, may be the fill value.
EXPORT const uint FILLED = 1;
// The same, and a row goes on from its start once, as in a roll.
EXPORT const uint WRAPPED = 2;

struct Rows {
    Divisor extent;
    uint border_before;
    uint source_length;
    uvec4 fill;
    uint count;
};

Rows next_rows() {
    Divisor extent = next_divisor();
    Rows rows = Rows(extent, 0, extent.size, uvec4(0), ~0u);
    if (ROW_BORDER != NO_BORDER) {
        rows.border_before = next_word();
        rows.source_length = next_word();
        rows.fill = next_pair().xyxy;
    }
    if (looks_up(ROW_FORM)) rows.count = next_word();
    return rows;
}

// The last chunk may run on into a row that has no index.
Lanes locate_rows(Form form, Rows rows, uvec4 numbers) {
    Lanes lanes = start_lanes(numbers, looks_up(ROW_FORM) ? lessThan(numbers, uvec4(rows.count)) : bvec4(true));
    apply_stage(form, OF_SOURCE, lanes);
    return lanes;
}

uvec4 wrap(Rows rows, uvec4 position) {
    return ROW_BORDER == WRAPPED ? min(position, position - rows.source_length) : position;
}
