//! Choosing the shape of a tile.
//!
//! For each length of the destination's runs, the rest of a workgroup's room goes to the axes along which the source
//! is nearest to contiguous. The cheapest of those tiles wins.

use super::affine::Affine;
use super::grid::moves_by_words;
use super::tile::{LINE_BYTES, MAX_RUN_RANK, SECTOR_BYTES, Tile, WARP};
use crate::map::gcd;
use crate::plan::kernels::prelude::*;
use glsl::tile::OF_PLACES;

/// A tile that must work out its own addresses takes this many times the instructions, and far more if it looks up
/// places.
const UNREPEATED: i64 = 4;
const UNREPEATED_PLACES: i64 = 32;

/// The words that each invocation of a workgroup can store and load.
#[derive(Clone, Copy)]
pub struct TileBudget {
    pub workgroup_size: i64,
    pub stores: i64,
    pub loads: i64,
    /// The instructions of a store, used or not, as bytes of traffic.
    pub slot_cost: i64,
}

/// The tile, and its cost for each of the move's elements.
pub fn cheapest(affine: &Affine, budget: TileBudget) -> Option<(Tile, f64)> {
    let shaper = Shaper { affine, budget, extents: affine.extents().collect() };
    let all_words = budget.stores * budget.workgroup_size;
    let run_words = std::iter::successors(Some(WARP / 4), |words| Some(2 * words))
        .take_while(|&words| words <= all_words);
    let priced = |tile: Tile| {
        // A slot costs instructions whether it is used or not, and so do those past the move's edges.
        let covered =
            |(extent, step): (&i64, &i64)| div_ceil(*extent, *step) as f64 / *extent as f64;
        let tiles_per_element: f64 = shaper.extents.iter().zip(&tile.steps).map(covered).product();
        let repeats = |axis: usize| {
            tile.steps[axis] < shaper.extents[axis] && moves_by_words(affine, &tile, axis)
        };
        let slot_cost = budget.slot_cost
            * if (0..tile.steps.len()).any(repeats) {
                1
            } else if affine.lookup == OF_PLACES {
                UNREPEATED_PLACES
            } else {
                UNREPEATED
            };
        let cost = tile.cost(affine) as f64 / tile.elements() as f64
            + (slot_cost * all_words) as f64 * tiles_per_element;
        (tile, cost)
    };
    run_words
        .filter_map(|words| shaper.with_runs_of(words))
        .map(priced)
        .min_by(|a, b| a.1.total_cmp(&b.1))
}

struct Shaper<'a> {
    affine: &'a Affine,
    budget: TileBudget,
    extents: Vec<i64>,
}

impl Shaper<'_> {
    fn with_runs_of(&self, words: i64) -> Option<Tile> {
        let Affine { destination, unit, lookup, sources, .. } = self.affine;
        let (mut steps, mut length) = (vec![1; self.extents.len()], 1);
        let per_word = if *lookup == OF_PLACES { 1 } else { 4 / unit };
        let mut last = 0;
        for (axis, to) in destination.axes.iter().enumerate().take(MAX_RUN_RANK) {
            if axis > 0 && (to.stride.linear != length || words * per_word < 2 * length) {
                break;
            }
            (last, steps[axis]) = (axis, self.rounded(axis, words * per_word / length));
            if steps[axis] < to.extent {
                break;
            }
            length *= to.extent;
        }
        let mut tile = Tile::new(self.affine, steps);
        // A run that begins inside a word takes one more.
        if tile.destination.words > words && tile.steps[last] < self.extents[last] {
            tile = self.with_step(&tile, last, ((words - 1) * per_word / length).max(1));
        }

        tile = self.fits(&tile).then_some(tile)?;
        for &axis in &sources[0].order {
            // Short runs are whole warps as they are.
            if axis > last || words > 2 * WARP {
                tile = self.longest(tile, axis);
            }
        }
        Some(tile)
    }

    fn longest(&self, tile: Tile, axis: usize) -> Tile {
        let TileBudget { workgroup_size, stores, .. } = self.budget;
        let least = tile.steps[axis];
        let mut step =
            self.extents[axis].min(least * stores * workgroup_size / tile.destination.slots());
        while step > least {
            let longer = self.with_step(&tile, axis, step);
            if self.fits(&longer) {
                // As many tiles of equal size waste fewer invocations than full ones and a sliver.
                let (extent, step) = (self.extents[axis], longer.steps[axis]);
                let (count, quantum) = (div_ceil(extent, step), self.quantum(axis, step));
                let even = self.with_step(
                    &tile,
                    axis,
                    step.min((extent + count * quantum - 1) / (count * quantum) * quantum),
                );
                return if self.fits(&even) && even.steps[axis] * count >= extent {
                    even
                } else {
                    longer
                };
            }
            let loads = longer.loads(workgroup_size).max(self.budget.loads);
            step = (longer.steps[axis] - 1 - step / 32).min(step * (self.budget.loads + 1) / loads);
        }
        tile
    }

    fn with_step(&self, tile: &Tile, axis: usize, most: i64) -> Tile {
        let mut steps = tile.steps.clone();
        steps[axis] = self.rounded(axis, most);
        Tile::new(self.affine, steps)
    }

    fn fits(&self, tile: &Tile) -> bool {
        let TileBudget { workgroup_size, stores, loads, .. } = self.budget;
        tile.destination.slots() <= stores * workgroup_size && tile.loads(workgroup_size) <= loads
    }

    fn rounded(&self, axis: usize, most: i64) -> i64 {
        if most >= self.extents[axis] {
            self.extents[axis]
        } else {
            most - most % self.quantum(axis, most)
        }
    }

    /// What a step of about this length should be a multiple of. That keeps the tiles of each side alike within a word,
    /// and on lines or sectors if its runs are and little is lost. Along a packed axis, it must be even or 1.
    fn quantum(&self, axis: usize, step: i64) -> i64 {
        let Affine { destination, sources, unit, source_unit, .. } = self.affine;
        let of_side = |(stage, unit): (&Stage, i64)| {
            let stride = stage.axes[axis].stride;
            let longer = stage
                .axes
                .iter()
                .map(|own| own.stride.linear)
                .filter(|own| own.abs() > stride.linear.abs());
            let starts = longer.fold(stage.offset, |all, own| all | own) * unit;
            let quantum = |alignment: i64| alignment / gcd(alignment, stride.linear * unit);
            let wide = [LINE_BYTES, SECTOR_BYTES]
                .into_iter()
                .find(|&own| starts % own == 0 && 4 * quantum(own) <= step);
            quantum(wide.unwrap_or(4)).max(if stride.odd == 0 { 1 } else { 2 })
        };
        let sides = sources
            .iter()
            .map(|source| (&source.address, *source_unit))
            .chain([(destination, *unit)]);
        sides.map(of_side).fold(1, i64::max).min(1 << step.ilog2())
    }
}
