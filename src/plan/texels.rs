//! Writes into a whole packed tensor, including the lanes past its odd edges.

use super::emitter::Emitter;
use super::job::{Job, take_axis};
use super::kernel::{Form, MapForm, Words, forms};
use super::moves::{Bound, chunks};
use super::task::{Move, Work};
use super::{Dispatch, Shader};
use crate::map::{Axis, BorderMode, Map, Region, Span, Stage};

impl Emitter<'_> {
    pub fn write_texels(&mut self, region: &Region, map: Map) {
        // A host's tensor may begin inside an aligned texel.
        if region.view.offset % 4 != 0 {
            self.write(&Region { owns_texels: false, ..region.clone() }, map);
            return self.zero_spare_lanes(region);
        }
        let planes = planes(region);
        let map = self.prepare(map, |map| Job::lines_up(&planes, map, false));
        let [_, rows, columns] = extents(&planes);
        if rows % 2 == 0 && columns % 2 == 0 {
            // If the source has the same texels, they move like any other contiguous data.
            let job = Job::new(region.slot, region.view.clone(), map.clone());
            if job.clone().widen_by(4) {
                return self.run(job);
            }
        }

        let room = self.room;
        let pieces = Job::along(region.slot, planes.clone(), map, false)
            .split(|job| job.cut_for_move(&room));
        let mut leaves_spare_lanes = false;
        for piece in pieces {
            let texels = whole_texels(&piece, &planes);
            leaves_spare_lanes |= texels.is_none();
            self.add(Work::Move(Box::new(Move { piece, texels })));
        }
        if leaves_spare_lanes {
            self.zero_spare_lanes(region);
        }
    }

    /// Zeroes the lanes past the odd edges of a whole packed tensor. Does nothing to any other region.
    pub fn zero_spare_lanes(&mut self, region: &Region) {
        if !region.owns_texels {
            return;
        }
        let [count, rows, columns] = extents(&planes(region)).map(|extent| extent as usize);
        let storage = Stage::packed(&[count, rows + rows % 2, columns + columns % 2]);
        let last_row = storage.window(&[0, rows, 0], &[count, rows % 2, columns + columns % 2]);
        let last_column = storage.window(&[0, 0, columns], &[count, rows, columns % 2]);
        for mut lanes in [last_row, last_column].into_iter().filter(|lanes| lanes.size() > 0) {
            lanes.offset += region.view.offset;
            let zeros = Map::constant(region.dtype, lanes.size(), 0);
            self.run(Job::new(region.slot, lanes, zeros));
        }
    }

    pub fn dispatch_texels(&self, mut piece: Job, lanes: Span) -> Dispatch {
        let [_, rows, columns] = extents(&piece.target);
        piece.target = contiguous(lanes);
        let bound = self.bind_move(piece);
        if let Some(dispatch) = self.dispatch_blocks(&bound, [rows, columns]) {
            return dispatch;
        }
        let is_masked = !bound.fills_chunks;
        // A masked write is rare, so it takes the general form.
        let form = MapForm::choose(if is_masked { &[] } else { forms::TEXELS }, &bound.map);

        let mut words = Words::of([lanes.len(), bound.target.offset, rows, columns]);
        words.extent((rows + 1) / 2);
        words.extent((columns + 1) / 2);
        words.map(form, &bound.map);
        let kernel = self
            .kernel(Shader::MoveTexels, &form.constants(&bound.map, bound.unit, is_masked.into()));
        let lead = bound.target.offset * bound.unit % 16;
        self.sized(kernel, bound.bindings, words, chunks(lead + lanes.len() * bound.unit))
    }

    /// `None` unless `move_blocks.comp` suits the piece.
    fn dispatch_blocks(&self, bound: &Bound, size: [i64; 2]) -> Option<Dispatch> {
        let [stage] = &bound.map.stages[..] else { return None };
        let suits = bound.fills_chunks
            && bound.unit <= 4
            && !stage.is_constant()
            && !stage.axes.iter().any(Axis::repeats);
        let mut planes = suits.then(|| stage.clone())?;
        let columns = take_axis(&mut planes.axes, size[1])?;
        let axes = [take_axis(&mut planes.axes, size[0])?, columns];
        let form = Form::choose(
            if stage.is_masked() { forms::PADDED_PLANES } else { forms::PLANES },
            &planes,
        );
        if form.is_general() {
            return None;
        }

        let (lanes, before) =
            (bound.target.size(), axes.map(|axis| axis.border.map_or(0, |border| border.before)));
        let mut words =
            Words::of([lanes / 4, bound.target.offset * bound.unit / 16, size[0], size[1]]);
        size.iter().for_each(|length| words.extent((length + 1) / 2));
        words.push(axes.map(|axis| 2 * axis.step.stride));
        words.push([0, 1, 2, 3].map(|lane| {
            axes[0].step.at(lane / 2 - before[0]) + axes[1].step.at(lane % 2 - before[1])
        }));
        if stage.is_masked() {
            words.push([
                before[0],
                axes[0].positions() - 1,
                before[1],
                axes[1].positions() - 1,
                stage.fill as i64,
            ]);
        }
        words.stage(form, &planes);
        let kernel =
            self.kernel(Shader::MoveBlocks, &MapForm(1, form).constants(&bound.map, bound.unit, 0));
        Some(self.sized(kernel, bound.bindings, words, chunks(lanes * bound.unit)))
    }
}

impl Move {
    /// The move as a job that any kernel can do. For texels, two more stages find each lane's element.
    pub fn into_job(self) -> Job {
        let Self { mut piece, texels: Some(lanes) } = self else { return self.piece };
        let [count, rows, columns] = extents(&piece.target);
        let (even_rows, even_columns) = (rows + rows % 2, columns + columns % 2);
        let mut padded = Stage::row_major([count, rows, columns].into_iter());
        padded.surround(1, 0, even_rows, BorderMode::Constant);
        padded.surround(2, 0, even_columns, BorderMode::Constant);
        let mut blocks =
            Stage::row_major([count * even_rows / 2, 2, even_columns / 2, 2].into_iter());
        blocks.axes.swap(1, 2);
        piece.map.stages.splice(..0, [blocks, padded]);
        Job { target: contiguous(lanes), ..piece }
    }
}

fn contiguous(lanes: Span) -> Stage {
    Stage { offset: lanes.low, ..Stage::row_major([lanes.len()].into_iter()) }
}

/// A whole packed tensor as `[planes, rows, columns]`.
fn planes(region: &Region) -> Stage {
    let mut outer: Vec<_> = region.view.extents().map(|extent| extent as usize).collect();
    let (columns, rows) = (outer.pop().unwrap_or(1), outer.pop().unwrap_or(1));
    Stage { offset: region.view.offset, ..Stage::packed(&[outer.iter().product(), rows, columns]) }
}

fn extents(planes: &Stage) -> [i64; 3] {
    [0, 1, 2].map(|axis| planes.axes[axis].extent)
}

/// The lanes of the consecutive texels that a piece of `planes` covers, unless it shares or skips some.
fn whole_texels(piece: &Job, planes: &Stage) -> Option<Span> {
    let [count, rows, columns] = extents(&piece.target);
    let owns_blocks = [1, 2].into_iter().all(|axis| {
        let Axis { extent, .. } = piece.target.axes[axis];
        let (start, end) = (piece.origin[axis], piece.origin[axis] + extent);
        start % 2 == 0 && (end % 2 == 0 || end == planes.axes[axis].extent)
    });
    let span = piece.target.span();
    let lanes = Span { high: span.high | 3, ..span };
    let texels = count * ((rows + 1) / 2) * ((columns + 1) / 2);
    (owns_blocks && lanes.len() == 4 * texels).then_some(lanes)
}
