//! `move_long_rows.comp`: rows that are contiguous on both sides, into a destination that is strided or looked up,
//! or from a table that exceeds a binding.

use super::{is_tiny, last_word, max_chunks};
use crate::plan::kernels::prelude::*;
use glsl::move_long_rows::{CHUNKS_AT_ONCE, Constants};

const SOURCES: &[Form] = &[
    Form::new(2, 0),
    Form::new(4, PADS),
    Form::new(2, WINDOWS).with_lookup(1),
    Form::new(2, WINDOWS).with_lookup(2),
];
const DESTINATIONS: &[Form] = &[
    Form::new(2, 0),
    Form::new(2, 0).with_lookup(1),
    Form::new(3, ONE_TUPLE).with_lookup(4),
    Form::new(4, 0),
];

/// The fewest invocations that share a row of whole chunks. Together they access a cache line.
const MIN_TEAM: i64 = 8;
const MIN_UNALIGNED_BYTES: i64 = 32;
/// A table beyond one binding takes a dispatch for each window, and all but one of those skip a given row. So a row gets
/// this many times fewer invocations, which makes skipping it as much cheaper.
const ITERATIONS_IN_WINDOW: i64 = 4;

/// The move must not be bound, so that its sides still have the same rows.
pub fn dispatch(piece: &Move, target: &Target) -> Option<Dispatch> {
    let Move { slot, destination, source, unit, .. } = piece;
    let ([from], Some(source_slot), None) = (&source.stages[..], source.slot, source.cast_from)
    else {
        return None;
    };
    let is_row = |stage: &Stage| {
        stage.axes.last().is_some_and(|row| row.is_contiguous() && row.border.is_none())
    };
    let (length, at_once) =
        (from.axes.last()?.extent, if *unit == 16 { CHUNKS_AT_ONCE } else { 1 });
    let is_windowed = from.lookup.as_ref().is_some_and(|lookup| lookup.is_windowed());
    let is_linear =
        destination.is_contiguous() && target.slots.is_in_chunks(*slot, destination.span(), *unit);
    let suits = (is_windowed || !is_linear)
        && is_row(from)
        && is_row(destination)
        && length * unit >= if *unit == 16 { 16 * at_once * MIN_TEAM } else { MIN_UNALIGNED_BYTES }
        && piece.packed_shape.is_none()
        && !piece.last_tuple_wins
        && !is_tiny(piece);
    let [mut from, mut to] = suits.then(|| [from, destination].map(Stage::clone))?;
    // Bytes are loaded in whole chunks, and a host's buffer may end inside one.
    let read = Some(target.bind_data(source_slot, &mut from, *unit))
        .filter(|read| *unit >= 4 || read.size.is_multiple_of(16))?;
    let written = target.bind_data(*slot, &mut to, *unit).for_writing();
    let bindings =
        [Some(read), Some(written), target.bind_indices(&mut from), target.bind_indices(&mut to)];

    let kernel_unit = match unit {
        16 => 16,
        4.. => 4,
        _ => 1,
    };
    for stage in [&mut from, &mut to] {
        stage.axes.pop();
        stage.collapse_fully();
        stage.multiply(unit / kernel_unit);
    }
    let length = length * unit / kernel_unit;
    let chunks = max_chunks(to.offset, to.stride_gcd(), length, kernel_unit);
    let each = at_once * if is_windowed { ITERATIONS_IN_WINDOW } else { 1 };
    let team = match div_ceil(chunks, each) {
        team if each == 1 => team,
        team => div_ceil(team, MIN_TEAM) * MIN_TEAM,
    };

    let (source_form, destination_form) =
        (Form::choose(SOURCES, &from), Form::choose(DESTINATIONS, &to));
    let mut words = Parameters::of([to.size() * team]);
    words.divisor(team);
    words.push([length, last_word(read)]);
    words.stage(destination_form, &to);
    words.stage(source_form, &from);
    let pipeline =
        target.pipeline(Constants { unit: kernel_unit as u32, source_form, destination_form });
    Some(target.dispatch(pipeline, bindings, words, to.size() * team))
}
