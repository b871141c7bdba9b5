//! Chooses the kernel for each piece of a job, and writes its parameters.

use super::emitter::Emitter;
use super::job::Job;
use super::kernel::{Form, MapForm, Words, forms};
use super::runs::Runs;
use super::task::{Linear, Move, Work};
use super::{Binding, Dispatch, Kernel, Shader};
use crate::map::{Axis, Map, Stage, Step};

/// A piece of a job, with addresses relative to its bindings.
pub struct Bound {
    pub target: Stage,
    pub map: Map,
    pub unit: i64,
    pub bindings: [Option<Binding>; 4],
    /// Whether the piece writes every byte of each chunk in the target's span.
    pub fills_chunks: bool,
    pub gives_way: bool,
}

impl Bound {
    pub fn last_source_word(&self) -> i64 {
        self.bindings[0].map_or(0, |source| source.size as i64 / 4 - 1)
    }
}

impl Emitter<'_> {
    pub fn run(&mut self, mut job: Job) {
        // Short rows are faster in a table than as copies, if there are enough moves to share one.
        // Merging tells, and makes copies of the rest.
        let has_short_rows = self.settings.merges && self.has_short_rows(&job);
        if !has_short_rows && self.transfer(&job) {
            return;
        }
        job.widen();
        if has_short_rows && !self.suits_linear_table(&job) && self.transfer(&job) {
            return;
        }
        let room = self.room;
        for piece in job.split(|job| job.cut_for_move(&room)) {
            let source = piece.map.slot.filter(|_| self.suits_linear_table(&piece));
            let it = Box::new(Move { piece, texels: None });
            self.add(match source {
                Some(source) => Work::Linear(Linear::of(it, source)),
                None => Work::Move(it),
            });
        }
    }

    /// A dispatch that does nothing but this move.
    pub fn dispatch_alone(&self, it: Move) -> Dispatch {
        let spare = self.settings.compiled.map(|_| it.clone());
        let dispatch = match it.texels {
            Some(lanes) => self.dispatch_texels(it.piece, lanes),
            None => self.dispatch_move(it.piece),
        };
        match spare.filter(|_| !self.may_use(&dispatch.kernel)) {
            Some(it) => self.dispatch_any_move(self.bind_move(it.into_job())),
            None => dispatch,
        }
    }

    fn dispatch_move(&self, piece: Job) -> Dispatch {
        if let Some(tiling) = self.tiling(&piece) {
            return self.dispatch_tiles(piece, tiling);
        }
        if let Some(dispatch) = self.dispatch_squares(&piece) {
            return dispatch;
        }
        let bound = self.bind_move(piece);
        let is_linear = bound.fills_chunks && bound.target.is_contiguous();
        if !is_linear && bound.unit == 16 && !bound.gives_way {
            self.dispatch_chunks(bound)
        } else if !is_linear {
            self.dispatch_strided(bound)
        } else if let Some((rows, row)) = as_rows(&bound) {
            self.dispatch_rows(bound, rows, row)
        } else {
            self.dispatch_linear(bound)
        }
    }

    pub fn bind_move(&self, piece: Job) -> Bound {
        let Job { slot, mut target, mut map, unit, gives_way, .. } = piece;
        target.collapse();
        map.simplify();
        map.stages.iter_mut().for_each(Stage::collapse_fully);
        let is_windowed = map.lookups().flat_map(|stage| &stage.lookup).any(|it| it.is_windowed());
        let fills_chunks = !is_windowed && self.is_in_chunks(slot, target.span(), unit);
        let source_unit = map.source_bytes(unit);
        let bindings = [
            map.slot
                .zip(map.stages.last_mut())
                .map(|(slot, last)| self.bind_data(slot, last, source_unit)),
            Some(self.bind_data(slot, &mut target, unit).for_writing()),
            map.stages.iter_mut().find_map(|stage| self.bind_indices(stage)),
            self.bind_indices(&mut target),
        ];
        Bound { target, map, unit, bindings, fills_chunks, gives_way }
    }

    fn dispatch_linear(&self, bound: Bound) -> Dispatch {
        let Bound { target, mut map, mut unit, bindings, .. } = bound;
        let (first_chunk, chunks) = (target.offset * unit / 16, chunks(target.size() * unit));
        if map.stages[0].is_constant() {
            (map, unit) = (Map::constant(map.dtype, chunks, map.stages[0].fill), 16);
        }
        let form = MapForm::choose(forms::LINEAR, &map);
        let mut words = Words::of([map.stages[0].size(), first_chunk]);
        words.map(form, &map);
        let kernel = self.kernel(Shader::MoveLinear, &form.constants(&map, unit, 0));
        self.sized(kernel, bindings, words, if unit == 16 { (chunks + 3) / 4 } else { chunks })
    }

    fn dispatch_rows(&self, bound: Bound, mut rows: Stage, row: Axis) -> Dispatch {
        let last_word = bound.last_source_word();
        let Bound { target, map, unit, bindings, .. } = bound;
        let grain = if unit >= 4 { 4 } else { 1 };
        let scale = unit / grain;
        rows.offset *= scale;
        rows.axes.iter_mut().for_each(|axis| axis.step.stride *= scale);
        let is_masked = map.stages[0].is_masked();
        let form = Form::choose(if is_masked { forms::PADDED_ROWS } else { forms::ROWS }, &rows);

        let chunks = chunks(target.size() * unit);
        let mut words = Words::of([chunks, target.offset * unit / 16, last_word]);
        words.extent(row.extent * scale);
        if is_masked {
            words.push([
                row.border.map_or(0, |border| border.before) * scale,
                row.positions() * scale,
            ]);
            words.pair(rows.fill as i64);
        }
        words.stage(form, &rows);
        let kernel = self.kernel(Shader::MoveRows, &[grain as u32, form.bits()]);
        self.sized(kernel, bindings, words, (chunks + 1) / 2)
    }

    fn dispatch_chunks(&self, bound: Bound) -> Dispatch {
        let Bound { target, map, bindings, .. } = bound;
        let (from, to) =
            (MapForm::choose(forms::STRIDED, &map), Form::choose(forms::CHUNKS, &target));
        let mut words = Words::of([target.size()]);
        words.stage(to, &target);
        words.map(from, &map);
        let kernel = self.kernel(Shader::MoveChunks, &from.constants(&map, 16, to.bits()));
        self.sized(kernel, bindings, words, (target.size() + 3) / 4)
    }

    fn dispatch_strided(&self, bound: Bound) -> Dispatch {
        let (bindings, runs, mut words) = (bound.bindings, Runs::of(bound), Words::of([]));
        let (map, starts) =
            (MapForm::choose(forms::STRIDED, &runs.map), Form::choose(forms::RUNS, &runs.starts));
        runs.write(&mut words, (map, starts), false, false);
        let kernel =
            self.kernel(Shader::MoveStrided, &map.constants(&runs.map, runs.unit, starts.bits()));
        self.sized(kernel, bindings, words, runs.invocations())
    }

    fn dispatch_any_move(&self, bound: Bound) -> Dispatch {
        let (bindings, runs, mut words) = (bound.bindings, Runs::of(bound), Words::of([]));
        runs.write(&mut words, forms::ANY_MOVE, true, true);
        self.sized(self.any_move_kernel(), bindings, words, runs.invocations())
    }

    /// The slowest kernel, which can do every move.
    pub fn any_move_kernel(&self) -> Kernel {
        let general = forms::GENERAL.bits();
        self.kernel(Shader::MoveStrided, &[0, 0, general, general, forms::ANY_CAST])
    }
}

pub fn chunks(bytes: i64) -> i64 {
    (bytes + 15) / 16
}

/// The most chunks that a run of `length` units touches, if it starts a multiple of `granule` from `offset`.
pub fn most_chunks(offset: i64, granule: i64, length: i64, unit: i64) -> i64 {
    let per_chunk = 16 / unit;
    let alike = 1 << (granule | per_chunk).trailing_zeros();
    chunks((offset.rem_euclid(alike) + per_chunk - alike + length) * unit)
}

/// The stage that locates each row, and the row itself, if `move_rows.comp` suits the piece.
fn as_rows(bound: &Bound) -> Option<(Stage, Axis)> {
    let [stage] = &bound.map.stages[..] else { return None };
    let mut rows = stage.clone();
    let row = rows.axes.pop_if(|axis| axis.step == Step::UNIT && axis.is_contiguous())?;
    // A chunk must not touch three rows.
    let shortest = if bound.unit >= 4 { 12 } else { 16 };
    let suits = bound.unit < 16
        && bound.map.cast_from.is_none()
        && row.extent * bound.unit >= shortest
        && !Form::choose(forms::PADDED_ROWS, &rows).is_general();
    suits.then_some((rows, row))
}
