//! `move_squares.comp`: a transpose of words in aligned squares of four by four, which stay in registers.

use crate::plan::kernels::prelude::*;
use glsl::move_squares::Constants;

const FORMS: &[Form] = &[Form::new(3, 0), Form::new(5, 0)];
/// Neighbouring invocations take a run of this many squares along the source, if the rows divide so. Shorter
/// runs measure slower than none.
const RUNS: [i64; 3] = [64, 32, 16];

pub fn dispatch(piece: &Move, target: &Target) -> Option<Dispatch> {
    let Move { destination, source, .. } = piece;
    let ([from], Some(slot), None) = (&source.stages[..], source.slot, source.cast_from) else {
        return None;
    };
    if piece.unit != 4
        || piece.packed_shape.is_some()
        || !(from.is_strided() && destination.is_strided())
    {
        return None;
    }
    let along = |stage: &Stage| stage.axes.iter().position(|axis| axis.stride == Stride::UNIT);
    let (rows, columns) = along(from).zip(along(destination)).filter(|(a, b)| a != b)?;

    let [mut from, mut to] = [from, destination].map(Stage::clone);
    let read = target.bind_data(slot, &mut from, 4);
    let written = target.bind_data(piece.slot, &mut to, 4).for_writing();
    let sides = [squares(from, [rows, columns], columns)?, squares(to, [rows, columns], rows)?];
    let (form, count) = (Form::choose(FORMS, &sides[0].0), sides[0].0.size());
    let mut words = Parameters::of([count]);
    for (corners, stride) in &sides {
        words.stage(form, corners);
        words.push([*stride]);
    }
    let bindings = [Some(read), Some(written), None, None];
    Some(target.dispatch(target.pipeline(Constants { form }), bindings, words, count))
}

/// In chunks: each square's corner, and the stride along `across`. `None` unless all are aligned.
fn squares(mut stage: Stage, sides: [usize; 2], across: usize) -> Option<(Stage, i64)> {
    let stride = stage.axes[across].stride.linear;
    for side in sides {
        let Axis { extent, stride: along, .. } = stage.axes[side];
        stage.axes[side] =
            (extent % 4 == 0).then(|| Axis::new(extent / 4, Stride::of(4 * along.linear)))?;
    }
    if (stage.offset | stage.stride_gcd() | stride) % 4 != 0 {
        return None;
    }
    stage.divide(4);
    if let Some((runs, run)) = RUNS.iter().find_map(|&run| stage.axes[sides[0]].split(run)) {
        stage.axes[sides[0]] = runs;
        stage.axes.push(run);
    }
    Some((stage, stride / 4))
}
