//! `move_chunks.comp`: whole chunks into a destination that is strided or looked up, as in a scatter of rows.

use super::move_strided::SOURCES;
use crate::plan::kernels::prelude::*;
use glsl::{move_chunks::Constants, units::LANES};

const DESTINATIONS: &[Form] =
    &[Form::new(3, 0), Form::new(2, 0).with_lookup(1), Form::new(3, ONE_TUPLE).with_lookup(4)];

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    if piece.unit != 16 || piece.last_tuple_wins {
        return None;
    }
    let Move { destination, source, .. } = piece;
    let (source_form, destination_form) =
        (MapForm::choose(SOURCES, source), Form::choose(DESTINATIONS, destination));
    let mut words = Parameters::of([destination.size()]);
    words.stage(destination_form, destination);
    words.map(source_form, source);
    let pipeline =
        target.pipeline(Constants { fetch: source_form.fetch_for(piece), destination_form });
    Some(target.dispatch(pipeline, bindings, words, div_ceil(destination.size(), LANES)))
}
