//! `move_rows.comp`: a slice or constant pad into whole chunks, whose rows are contiguous but not aligned.

use super::{chunks, fills_chunks, last_word};
use crate::plan::kernels::prelude::*;
use glsl::move_rows::{CHUNKS_PER_INVOCATION, Constants};

const FORMS: &[Form] = &[Form::new(1, 0), Form::new(2, 0), Form::new(4, 0)];
const PADDED_FORMS: &[Form] = &[Form::new(2, MASKS), Form::new(4, MASKS)];

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    let Move { destination, source, unit, .. } = piece;
    let [stage] = &source.stages[..] else { return None };
    let row = *stage.axes.last().filter(|axis| axis.is_contiguous())?;
    // A chunk must not touch three rows.
    let min_row_bytes = if *unit >= 4 { 12 } else { 16 };
    let suits = *unit < 16
        && source.cast_from.is_none()
        && row.extent * unit >= min_row_bytes
        && fills_chunks(piece, bindings, target);
    let mut rows = suits.then(|| stage.clone())?;
    rows.axes.pop();
    if Form::choose(PADDED_FORMS, &rows).is_general() {
        return None;
    }

    // The kernel counts in words if rows start and end on those, and otherwise in bytes.
    let kernel_unit = if *unit >= 4 { 4 } else { 1 };
    let scale = unit / kernel_unit;
    rows.offset *= scale;
    rows.axes.iter_mut().for_each(|axis| axis.stride.linear *= scale);
    let row_form = Form::choose(if stage.is_masked() { PADDED_FORMS } else { FORMS }, &rows);

    let chunks = chunks(destination.size() * unit);
    let mut words =
        Parameters::of([chunks, destination.offset * unit / 16, last_word(bindings[0]?)]);
    words.divisor(row.extent * scale);
    if stage.is_masked() {
        words.push([row.border.map_or(0, |border| border.before) * scale, row.positions() * scale]);
        words.wide(rows.fill as i64);
    }
    words.stage(row_form, &rows);
    let pipeline = target.pipeline(Constants { unit: kernel_unit as u32, row_form });
    let invocations = (chunks + CHUNKS_PER_INVOCATION - 1) / CHUNKS_PER_INVOCATION;
    Some(target.dispatch(pipeline, bindings, words, invocations))
}
