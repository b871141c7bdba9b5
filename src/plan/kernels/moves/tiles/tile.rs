//! A tile of a given shape: its runs on each side, and what moving it costs.

use super::affine::{Affine, Source};
use crate::plan::kernels::prelude::*;
use glsl::tile::{MAX_RANK, OF_ELEMENTS, OF_PLACES, OF_RUNS};

/// Memory moves in sectors, so a shorter gap in a run costs no traffic. A first-level cache serves a line at a time.
pub const SECTOR_BYTES: i64 = 32;
pub const LINE_BYTES: i64 = 128;
pub const WARP: i64 = 32;
pub const MAX_RUN_RANK: usize = MAX_RANK as usize / 2;

/// Stretches of memory of one length.
pub struct Runs {
    pub count: i64,
    pub words: i64,
    /// The greatest power of two, up to a line, that divides the first byte of each.
    alignment: i64,
}

pub struct SourceRuns {
    pub runs: Runs,
    /// The axes that lead from one run to another, as bits.
    outer_axes: u32,
    /// The elements of a run, from the one at the tile's origin.
    pub span: Span,
}

pub struct Tile {
    /// By axis, the coordinates from one tile to the next.
    pub steps: Vec<i64>,
    /// The same with the few more that complete the last word of a destination's run.
    pub extents: Vec<i64>,
    /// How many of the first axes form a run of the destination.
    pub run_rank: usize,
    /// If it looks up places, each element counts as a word.
    pub destination: Runs,
    pub sources: Vec<SourceRuns>,
}

impl Runs {
    /// `is_outer` says which axes lead from one run to another.
    fn new(
        stage: &Stage,
        unit: i64,
        span: Span,
        steps: &[i64],
        count: i64,
        is_outer: impl Fn(usize) -> bool,
    ) -> Self {
        let along = |(axis, Axis { extent, stride, .. }): (usize, &Axis)| match steps[axis] {
            step if step == 1 || is_outer(axis) => stride.simplified(*extent).linear | stride.odd,
            step if step < *extent => stride.at(step),
            _ => 0,
        };
        let indexed =
            stage.strides().skip(stage.axes.len()).map(|(stride, _)| stride.linear | stride.odd);
        let starts = stage
            .axes
            .iter()
            .enumerate()
            .map(along)
            .chain(indexed)
            .fold(stage.offset + span.low, |all, own| all | own);
        let alignment = 1 << ((starts * unit) | LINE_BYTES).trailing_zeros();
        Self { count, words: (span.len() * unit + (4 - alignment).max(0) + 3) / 4, alignment }
    }

    pub fn slots(&self) -> i64 {
        self.count * self.words
    }

    /// The bytes of the sectors or lines that the runs touch. With `by_warp`, each warp's count anew.
    fn touched(&self, granule: i64, by_warp: bool) -> i64 {
        let (bytes, lead) = (4 * self.words, granule - self.alignment.clamp(4, granule));
        let is_in_step = lead == 0 && (bytes % granule == 0 || self.count == 1);
        let shared = if by_warp && !is_in_step { bytes * granule / (4 * WARP) } else { 0 };
        self.count * (bytes + lead + (-bytes).rem_euclid(self.alignment.clamp(4, granule)) + shared)
    }
}

impl SourceRuns {
    pub fn outer_axes(&self) -> impl Iterator<Item = usize> + use<> {
        let bits = self.outer_axes;
        (0..MAX_RANK as usize).filter(move |axis| bits >> axis & 1 == 1)
    }

    fn new(source: &Source, affine: &Affine, steps: &[i64], extents: &[i64]) -> Self {
        let (Source { address, borders, order, .. }, unit) = (source, affine.source_unit);
        let indexed = address.strides().skip(steps.len()).filter(|_| affine.lookup == OF_ELEMENTS);
        let mut span =
            indexed.fold(Span::at(0), |span, (stride, count)| span.plus(stride.span(count)));
        let (mut outer_axes, mut count) = (0, 1);
        for &axis in order.iter().filter(|&&axis| extents[axis] > 1) {
            let Axis { extent, stride, index_stride, .. } = address.axes[axis];
            if (stride.linear.abs() - span.len()) * unit >= SECTOR_BYTES
                || (affine.lookup == OF_RUNS && index_stride != Stride::ZERO)
            {
                (outer_axes, count) = (outer_axes | 1 << axis, count * extents[axis]);
                continue;
            }
            // An axis that lies whole in the tile need not be read within a border of its own.
            let is_own = |(position, _): &&(Stage, i64)| {
                let mut strides = position.axes.iter().map(|own| own.stride.linear).enumerate();
                steps[axis] == extent && strides.all(|(at, stride)| stride == i64::from(at == axis))
            };
            let own =
                borders.iter().find(is_own).map(|(position, length)| (-position.offset, *length));
            let (first, length) = own.unwrap_or((0, extents[axis]));
            span = span.plus(Span::at(stride.at(first))).plus(stride.sample(first, 1).span(length));
        }
        let runs = Runs::new(address, unit, span, steps, count, |axis| outer_axes >> axis & 1 == 1);
        Self { runs, outer_axes, span }
    }
}

impl Tile {
    pub fn new(affine: &Affine, steps: Vec<i64>) -> Self {
        let Affine { destination: to, unit, .. } = affine;
        let length = |rank: usize| steps[..rank].iter().product::<i64>();
        let continues = |&axis: &usize| {
            steps[axis - 1] == to.axes[axis - 1].extent
                && steps[axis] > 1
                && to.axes[axis].stride.linear == length(axis)
        };
        let max_rank = if affine.lookup == OF_PLACES { 1 } else { steps.len().min(MAX_RUN_RANK) };
        let run_rank = 1 + (1..max_rank).take_while(continues).count();
        let (last, span) = (run_rank - 1, Span { low: 0, high: length(run_rank) - 1 });
        let count = steps[run_rank..].iter().product();
        let mut destination = Runs::new(to, *unit, span, &steps, count, |axis| axis >= run_rank);

        let mut extents = steps.clone();
        if affine.lookup == OF_PLACES {
            destination.words = steps[0];
        } else if steps[last] < to.axes[last].extent {
            let more = (4 - destination.alignment).max(0) / unit;
            extents[last] += div_ceil(more, length(last));
        }
        // A few idle slots cost less than runs that straddle warps.
        let idle = (-destination.words).rem_euclid(WARP);
        if destination.alignment < 4 && count > 1 && 8 * idle <= destination.words + idle {
            destination.words += idle;
        }
        let sources = affine
            .sources
            .iter()
            .map(|source| SourceRuns::new(source, affine, &steps, &extents))
            .collect();
        Self { steps, extents, run_rank, destination, sources }
    }

    /// The loads of each invocation. Sources do not share one.
    pub fn loads(&self, workgroup_size: i64) -> i64 {
        self.sources.iter().map(|source| div_ceil(source.runs.slots(), workgroup_size)).sum()
    }

    /// Whether a run of the destination may begin or end inside a word.
    pub fn is_ragged(&self, affine: &Affine) -> bool {
        let row: i64 = affine.extents().take(self.run_rank).product();
        affine.unit < 4
            && (self.destination.alignment < 4
                || row * affine.unit % 4 != 0
                || affine.lookup == OF_PLACES)
    }

    pub fn elements(&self) -> i64 {
        self.steps.iter().product()
    }

    /// The bytes that its loads fetch.
    pub fn fetched(&self) -> i64 {
        self.sources.iter().map(|source| source.runs.touched(SECTOR_BYTES, false)).sum()
    }

    /// Its traffic in the second-level cache, and that in the first, which counts a quarter.
    pub fn cost(&self, affine: &Affine) -> i64 {
        let (to, last) = (&self.destination, self.run_rank - 1);
        let is_ragged = to.alignment < 4;
        // Two atomics at each end of a row, or of any run whose place is looked up.
        let has_ends =
            affine.lookup == OF_PLACES || self.steps[last] == affine.destination.axes[last].extent;
        let merges = if is_ragged && has_ends { 4 * to.count } else { 0 };
        // Ragged runs that share a warp are out of step, and meet in the banks.
        let turns = if is_ragged && to.count > 1 && to.words % WARP != 0 { 2 } else { 1 };
        let loads = self
            .sources
            .iter()
            .map(|source| source.runs.touched(LINE_BYTES, true) + 4 * source.runs.slots());
        let first_level = loads.sum::<i64>()
            + to.touched(LINE_BYTES, true)
            + 4 * to.slots() * (4 / affine.unit) * turns
            + merges * LINE_BYTES;
        self.fetched() + to.touched(SECTOR_BYTES, true) + merges * SECTOR_BYTES + first_level / 4
    }

    /// Adds an axis of one coordinate, before the run's axes or after all.
    pub fn insert_axis(&mut self, at: usize) {
        self.steps.insert(at, 1);
        self.extents.insert(at, 1);
        self.run_rank += usize::from(at == 0);
        self.sources.iter_mut().for_each(|source| source.outer_axes <<= u32::from(at == 0));
    }
}
