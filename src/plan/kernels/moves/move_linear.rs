//! `move_linear.comp`: any map into a contiguous destination of whole chunks.

use super::{chunks, fills_chunks};
use crate::plan::kernels::prelude::*;
use glsl::{move_linear::Constants, units::LANES};

const FORMS: &[MapForm] = &[
    Form::new(3, PADS).times(1),
    Form::new(5, PADS).times(1),
    Form::new(4, PADS | PAIRS).times(1),
    Form::new(3, PADS | REPEATS).times(1),
    Form::new(2, 0).with_lookup(1).times(1),
    Form::new(3, ONE_TUPLE).with_lookup(4).times(1),
    Form::new(2, 0).with_lookup(2).times(1),
    Form::new(4, PADS).with_lookup(1).times(1),
    Form::new(4, PAIRS).with_lookup(1).times(1),
    Form::new(3, PAIRS).with_lookup(2).times(1),
    Form::new(2, PAIRS).with_lookup(3).times(1),
    Form::new(4, PADS).times(2),
    Form::new(3, 0).with_lookup(1).times(2),
    Form::new(4, PADS).with_lookup(1).times(2),
    Form::new(6, PADS | PAIRS).times(2),
    Form::new(5, PADS | REPEATS).times(3),
];

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    if !fills_chunks(piece, bindings, target) {
        return None;
    }
    let Move { destination, source, unit, .. } = piece;
    let (first_chunk, chunks) = (destination.offset * unit / 16, chunks(destination.size() * unit));
    // A constant can be written a chunk at a time, whatever its unit.
    let first = &source.stages[0];
    let constant = first.is_constant().then(|| Map::constant(source.dtype, chunks, first.fill));
    let (source, unit) = constant.as_ref().map_or((source, *unit), |constant| (constant, 16));

    let form = MapForm::choose(FORMS, source);
    let mut words = Parameters::of([source.stages[0].size(), first_chunk]);
    words.map(form, source);
    let pipeline =
        target.pipeline(Constants { fetch: form.fetch(Some(unit), CastTypes::of(source)) });
    let invocations = if unit == 16 { div_ceil(chunks, LANES) } else { chunks };
    Some(target.dispatch(pipeline, bindings, words, invocations))
}
