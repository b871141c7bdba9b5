//! A move as `glsl/common/rows.glsl` sees it: contiguous rows of the source, and a stage that locates them.

use super::{chunks, fills_chunks, is_tiny, last_word};
use crate::map::BorderMode;
use crate::plan::kernels::prelude::*;
use glsl::rows::{Constants, FILLED, NO_BORDER, WRAPPED};

const FORMS: &[Form] = &[Form::new(1, 0), Form::new(2, 0), Form::new(4, 0)];
/// For rows that may be the fill value.
const FILLED_FORMS: &[Form] = &[
    Form::new(2, PADS),
    Form::new(4, PADS),
    Form::new(3, PADS | REPEATS),
    Form::new(1, 0).with_lookup(1),
    Form::new(1, ONE_TUPLE).with_lookup(2),
    Form::new(3, ONE_TUPLE).with_lookup(4),
    Form::new(4, PADS).with_lookup(1),
    Form::new(2, PADS).with_lookup(2),
];

/// The constants, the parameters and the number of chunks for a kernel that counts in `kernel_unit`s. `None`
/// unless the move is one of rows of at least `min_bytes`, into whole chunks.
pub fn describe(
    piece: &Move,
    bindings: Bindings,
    [kernel_unit, min_bytes]: [i64; 2],
    target: &Target,
) -> Option<(Constants, Parameters, i64)> {
    let Move { destination, source, unit, .. } = piece;
    let [stage] = &source.stages[..] else { return None };
    let row = *stage
        .axes
        .last()
        .filter(|row| (row.stride, row.index_stride) == (Stride::UNIT, Stride::ZERO))?;
    let before = row.border.map_or(0, |border| border.before);
    let wraps_once = row
        .border
        .is_some_and(|own| own.mode == BorderMode::Wrap && row.extent - before <= 2 * own.length);
    // An index out of range gives zero, and the kernel has one fill value.
    let suits = (kernel_unit..16).contains(unit)
        && source.cast_from.is_none()
        && row.extent * unit >= min_bytes
        && (wraps_once || !row.repeats())
        && !(is_tiny(piece) && (stage.lookup.is_some() || stage.axes.iter().any(Axis::repeats)))
        && (stage.lookup.is_none() || stage.fill == 0)
        && fills_chunks(piece, bindings, target);
    let (mut rows, scale) = (suits.then(|| stage.clone())?, unit / kernel_unit);
    rows.axes.pop();
    rows.multiply(scale);
    let row_border = if wraps_once {
        WRAPPED
    } else if stage.is_plain() {
        NO_BORDER
    } else {
        FILLED
    };
    let row_form = Form::choose(if row_border == NO_BORDER { FORMS } else { FILLED_FORMS }, &rows);

    let chunks = chunks(destination.size() * unit);
    let mut words =
        Parameters::of([chunks, destination.offset * unit / 16, last_word(bindings[0]?)]);
    words.divisor(row.extent * scale);
    if row_border != NO_BORDER {
        words.push([before * scale, row.positions() * scale]);
        words.wide(rows.fill as i64);
    }
    words.0.extend(row_form.looks_up().then_some(rows.size() as u32));
    words.stage(row_form, &rows);
    Some((Constants { row_border: row_border as u32, row_form }, words, chunks))
}
