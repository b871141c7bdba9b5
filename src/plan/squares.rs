//! Transposes of words in aligned squares of four by four, for profiles without tiles.

use super::emitter::Emitter;
use super::job::Job;
use super::kernel::{Form, Words, forms};
use super::{Dispatch, Shader};
use crate::map::{Axis, Stage, Step};

/// Neighbouring invocations take a run of this many squares along the source, if the rows divide so.
/// Shorter runs measure slower than none.
const RUNS: [i64; 3] = [64, 32, 16];

impl Emitter<'_> {
    /// `None` unless `move_squares.comp` suits the piece.
    pub fn dispatch_squares(&self, piece: &Job) -> Option<Dispatch> {
        let ([from], Some(source), None) =
            (&piece.map.stages[..], piece.map.slot, piece.map.cast_from)
        else {
            return None;
        };
        if self.tuning.tiles || piece.unit != 4 || !(from.is_strided() && piece.target.is_strided())
        {
            return None;
        }
        let along = |stage: &Stage| stage.axes.iter().position(|axis| axis.step == Step::UNIT);
        let (rows, columns) = along(from).zip(along(&piece.target)).filter(|(a, b)| a != b)?;

        let [mut from, mut to] = [from, &piece.target].map(Stage::clone);
        let read = self.bind_data(source, &mut from, 4);
        let written = self.bind_data(piece.slot, &mut to, 4).for_writing();
        let sides = [squares(from, [rows, columns], columns)?, squares(to, [rows, columns], rows)?];
        let form = Form::choose(forms::SQUARES, &sides[0].0);
        let count = sides[0].0.size();
        let mut words = Words::of([count]);
        for (corners, stride) in &sides {
            words.stage(form, corners);
            words.push([*stride]);
        }
        let kernel = self.kernel(Shader::MoveSquares, &[form.bits()]);
        Some(self.sized(kernel, [Some(read), Some(written), None, None], words, count))
    }
}

/// In chunks: each square's corner, and the stride along `across`. `None` unless all are aligned.
fn squares(mut stage: Stage, sides: [usize; 2], across: usize) -> Option<(Stage, i64)> {
    let stride = stage.axes[across].step.stride;
    for side in sides {
        let Axis { extent, step, .. } = stage.axes[side];
        stage.axes[side] =
            (extent % 4 == 0).then(|| Axis::new(extent / 4, Step::of(4 * step.stride)))?;
    }
    if (stage.offset | stage.granule() | stride) % 4 != 0 {
        return None;
    }
    stage.divide(4);
    if let Some((runs, run)) = RUNS.iter().find_map(|&run| stage.axes[sides[0]].split(run)) {
        stage.axes[sides[0]] = runs;
        stage.axes.push(run);
    }
    Some((stage, stride / 4))
}
