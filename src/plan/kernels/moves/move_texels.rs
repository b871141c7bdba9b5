//! `move_texels.comp`: any map into whole texels of a packed tensor, with zero in their spare lanes.

use super::{chunks, fills_chunks};
use crate::plan::kernels::prelude::*;
use glsl::move_texels::{Constants, MAX_CHUNKS_PER_INVOCATION};

const FORMS: &[MapForm] = &[
    Form::new(3, PAIRS | glsl::stage::PLANES).times(1),
    Form::new(3, PADS | PAIRS).times(1),
    Form::new(5, PAIRS).times(1),
    Form::new(5, PADS | PAIRS).times(1),
    Form::new(3, PAIRS).with_lookup(1).times(1),
    Form::new(3, PAIRS).times(2),
];

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    let [_, rows, columns] = piece.packed_shape?;
    let (lanes, first_lane) = (piece.destination.size(), piece.destination.offset);
    let masked = !fills_chunks(piece, bindings, target);
    // A masked write is rare, so it takes the general form.
    let form = if masked { MapForm::GENERAL } else { MapForm::choose(FORMS, &piece.source) };

    let mut words = Parameters::of([lanes, first_lane, rows, columns]);
    words.divisor((rows + 1) / 2);
    words.divisor((columns + 1) / 2);
    words.map(form, &piece.source);
    // Narrower elements, and further stages, give an invocation enough to do with one chunk.
    let each = if piece.unit >= 4 && form.stages == 1 { MAX_CHUNKS_PER_INVOCATION } else { 1 };
    let pipeline = target.pipeline(Constants {
        fetch: form.fetch_for(piece),
        masked,
        chunks_per_invocation: each as u32,
    });
    let chunks = chunks(first_lane * piece.unit % 16 + lanes * piece.unit);
    Some(target.dispatch(pipeline, bindings, words, div_ceil(chunks, each)))
}
