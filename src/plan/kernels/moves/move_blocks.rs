//! `move_blocks.comp`: a slice, constant pad or transpose into whole texels, at one address for each texel.

use super::{chunks, fills_chunks};
use crate::plan::kernels::prelude::*;
use crate::plan::split::take_axis;
use glsl::move_blocks::Constants;

/// For the stage that locates a plane, without a border anywhere and with one.
const FORMS: &[Form] = &[Form::new(1, 0), Form::new(3, PAIRS)];
const PADDED_FORMS: &[Form] = &[Form::new(1, PADS), Form::new(3, PADS | PAIRS)];

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    let ([_, height, width], [stage]) = (piece.packed_shape?, &piece.source.stages[..]) else {
        return None;
    };
    let suits = piece.unit <= 4
        && !stage.is_constant()
        && !stage.axes.iter().any(Axis::repeats)
        && fills_chunks(piece, bindings, target);
    let mut planes = suits.then(|| stage.clone())?;
    let columns = take_axis(&mut planes.axes, width)?;
    let rows = take_axis(&mut planes.axes, height)?;
    let form = Form::choose(if stage.is_padded() { PADDED_FORMS } else { FORMS }, &planes);
    if form.is_general() {
        return None;
    }

    let (lanes, first_chunk) =
        (piece.destination.size(), piece.destination.offset * piece.unit / 16);
    let [top, left] = [rows, columns].map(|axis| axis.border.map_or(0, |border| border.before));
    let mut words = Parameters::of([lanes / 4, first_chunk, height, width]);
    words.divisor((height + 1) / 2);
    words.divisor((width + 1) / 2);
    words.push([2 * rows.stride.linear, 2 * columns.stride.linear]);
    let lane = |lane: i64| rows.stride.at(lane / 2 - top) + columns.stride.at(lane % 2 - left);
    words.push([0, 1, 2, 3].map(lane));
    if stage.is_padded() {
        words.push([top, rows.positions() - 1, left, columns.positions() - 1, stage.fill as i64]);
    }
    words.stage(form, &planes);
    let pipeline = target.pipeline(Constants { fetch: form.times(1).fetch_for(piece) });
    Some(target.dispatch(pipeline, bindings, words, chunks(lanes * piece.unit)))
}
