//! `move_patterns.comp`: a move in tiles that loads each element straight from its source.

use crate::plan::kernels::moves::tiles::{Grid, TileBudget, Tiling, shape};
use crate::plan::kernels::prelude::*;
use glsl::move_patterns::Constants;

/// More tiles than this for a workgroup would outgrow a core's cache.
const MAX_REPEATS: i64 = 64;
/// With fewer, finding each element's address anew costs less.
const MIN_REPEATS: i64 = 4;
/// Instructions count for far more than traffic.
const SLOT_COST: i64 = 100;
/// So many keep every core busy.
const AMPLE_WORKGROUPS: i64 = 16;

/// Whether a move's addresses cost enough for working them out once to pay.
pub fn suits(Move { destination, source, .. }: &Move) -> bool {
    !destination.is_contiguous() || source.stages.len() > 1 || source.lookups().next().is_some()
}

pub fn dispatch(mut tiling: Tiling, target: &Target) -> Option<Dispatch> {
    let workgroup_size = target.workgroup_size();
    let (mut tile, _) = shape::cheapest(
        &tiling.affine,
        TileBudget { workgroup_size, stores: 1, loads: workgroup_size, slot_cost: SLOT_COST },
    )?;
    tiling.pad_to_form(&mut tile)?;
    let affine = &tiling.affine;
    let grid = Grid::new(affine, &tile, |tiles| {
        (tiles / AMPLE_WORKGROUPS).clamp(MIN_REPEATS, MAX_REPEATS)
    });
    (grid.repeats >= MIN_REPEATS
        || affine.sources.len() > 1
        || affine.destination.lookup.is_some())
    .then_some(())?;

    let (mut words, constants) = tiling.begin(&tile, &grid, target)?;
    for (at, source) in affine.sources.iter().enumerate() {
        words.push([
            tiling.numbers[at] as i64,
            grid.step(&source.address, affine.source_unit, &tile),
        ]);
        words.linear(&source.address, affine.source_unit, tiling.has_pairs);
        tiling.write_borders(&mut words, at);
    }
    let pipeline = target.pipeline(Constants { tile: constants });
    Some(target.dispatch(pipeline, tiling.bindings, words, grid.workgroups() * workgroup_size))
}
