//! How tiles are shared among workgroups.

use super::affine::Affine;
use super::tile::Tile;
use crate::plan::kernels::prelude::*;

/// A workgroup moves up to `repeats` neighbours along `axis`, from the tile `head` up to `tail`. It moves any other
/// tile alone.
pub struct Grid {
    axis: usize,
    head: i64,
    tail: i64,
    pub repeats: i64,
    /// The tiles along each axis.
    tiles: Vec<i64>,
}

impl Grid {
    /// `repeats` gives the most tiles of a workgroup, for the number of all.
    pub fn new(affine: &Affine, tile: &Tile, repeats: impl FnOnce(i64) -> i64) -> Self {
        let tiles: Vec<_> =
            affine.extents().zip(&tile.steps).map(|(all, &step)| div_ceil(all, step)).collect();
        let repeats = repeats(tiles.iter().product());
        let along = |axis: usize| {
            let (head, tail) =
                alike(affine, tile, axis).filter(|(head, tail)| head < tail).unwrap_or((0, 0));
            // Groups of equal size, so that none holds up the dispatch.
            let groups = div_ceil(tail - head, repeats).max(1);
            let repeats = div_ceil(tail - head, groups).max(1);
            Self { axis, head, tail, repeats, tiles: tiles.clone() }
        };
        // Along a source's runs, a sector that two tiles share is also fetched only once.
        let is_outer = |axis| {
            tile.sources
                .iter()
                .all(|runs| runs.outer_axes().any(|own| own == axis) || tile.steps[axis] == 1)
        };
        let cost = |grid: &Self| grid.workgroups() * if is_outer(grid.axis) { 5 } else { 4 };
        (1..tiles.len())
            .map(along)
            .fold(along(0), |best, own| if cost(&own) < cost(&best) { own } else { best })
    }

    pub fn workgroups(&self) -> i64 {
        self.tiles.iter().product::<i64>() / self.tiles[self.axis] * self.groups()
    }

    /// The words by which a workgroup's addresses move on from one tile to the next.
    pub fn step(&self, stage: &Stage, unit: i64, tile: &Tile) -> i64 {
        stage.axes[self.axis].stride.at(tile.steps[self.axis]) * unit / 4
    }

    /// For `find_tiles`.
    pub fn write(&self, words: &mut Parameters, affine: &Affine, tile: &Tile) {
        words.divisor(self.groups());
        words.push([self.head, self.groups_before_tail(), self.tail, self.repeats]);
        for (axis, extent) in affine.extents().enumerate() {
            let (tiles, step) = (self.tiles[axis], tile.steps[axis]);
            let (tiles, steps) =
                if axis == self.axis { (1, [0, step]) } else { (tiles, [step, 0]) };
            if axis + 1 < self.tiles.len() {
                words.divisor(tiles);
            }
            words.push([steps[0], steps[1], extent]);
            words.divisor(tile.extents[axis]);
        }
    }

    fn groups_before_tail(&self) -> i64 {
        self.head + div_ceil(self.tail - self.head, self.repeats)
    }

    fn groups(&self) -> i64 {
        self.groups_before_tail() + self.tiles[self.axis] - self.tail
    }
}

/// Whether the tiles along an axis lie alike within their words, and have the same indices and coefficients.
pub fn moves_by_words(affine: &Affine, tile: &Tile, axis: usize) -> bool {
    let (step, sources) = (
        tile.steps[axis],
        affine.sources.iter().map(|source| (&source.address, affine.source_unit)),
    );
    affine.coefficients.iter().all(|own| own.axes[axis].stride == Stride::ZERO)
        && sources.chain([(&affine.destination, affine.unit)]).all(|(stage, unit)| {
            let Axis { stride, index_stride, .. } = stage.axes[axis];
            index_stride == Stride::ZERO
                && stride.linear * step * unit % 4 == 0
                && (stride.odd == 0 || step % 2 == 0)
        })
}

/// The first tile along an axis that meets no edge or border there, and one past the last. `None` if they differ in
/// more than whole words of address.
fn alike(affine: &Affine, tile: &Tile, axis: usize) -> Option<(i64, i64)> {
    let (step, extent) = (tile.steps[axis], tile.extents[axis]);
    moves_by_words(affine, tile, axis).then_some(())?;
    // Only the first tile of a run writes the word that the run begins in.
    let (mut first, mut last) =
        (i64::from(extent > step), affine.destination.axes[axis].extent - 1);
    for (position, length) in affine.sources.iter().flat_map(|source| &source.borders) {
        let (weight, mut others) = (position.axes[axis].stride.linear, position.clone());
        others.axes.remove(axis);
        let room = [-others.span().low, length - 1 - others.span().high];
        let [low, high] = if weight > 0 { room } else { [-room[1], -room[0]] };
        if weight != 0 {
            first = first.max((low + weight.abs() - 1).div_euclid(weight.abs()));
            last = last.min(high.div_euclid(weight.abs()));
        }
    }
    Some((div_ceil(first, step), (last + 1 - extent).div_euclid(step) + 1))
}
