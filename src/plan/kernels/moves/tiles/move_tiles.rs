//! `move_tiles.comp`: a move through shared memory, so that both its reads and its writes are coalesced.

use std::ops::RangeInclusive;

use super::layout::TileLayout;
use super::tile::Tile;
use super::{Grid, TileBudget, Tiling, shape};
use crate::plan::kernels::moves::last_word;
use crate::plan::kernels::prelude::*;
use glsl::ShaderConstants;
use glsl::tile::{OF_PLACES, OF_RUNS};
use glsl::tile_moves::{Constants, MAX_LOADS, MAX_STORES};

/// The words that an invocation may store, each with a factor on its cost. More need more registers and shared
/// memory, so they must save a tenth.
type Sizes = &'static [(i64, f64)];
pub const ANY_SIZE: Sizes = &[(MAX_STORES / 2, 1.0), (MAX_STORES, 1.1)];
pub const SMALL: Sizes = &[(MAX_STORES / 2, 1.0)];
const LOADS: [i64; 5] = [2, 4, 5, 9, MAX_LOADS];
const SLOT_COST: i64 = 3;
/// The 16 KiB of shared memory that every device has.
const MAX_TILE_WORDS: i64 = 4096;
/// A workgroup takes more tiles than the least only while this many workgroups remain to fill a large GPU.
const AMPLE_WORKGROUPS: i64 = 512;
/// How many tiles a workgroup takes. They share the work on addresses, which at 16 is less than that on the data.
const REPEATS: RangeInclusive<i64> = 2..=16;

pub fn dispatch(tiling: Tiling, sizes: Sizes, target: &Target) -> Option<Dispatch> {
    dispatch_as(tiling, sizes, target, |tile_moves, _, _| glsl::move_tiles::Constants {
        tile_moves,
    })
}

/// For any kernel that includes `tile_moves.glsl`. `kernel` is given the addresses of the coefficients, and adds the
/// parameters of `prepare_store`.
pub fn dispatch_as<C: ShaderConstants>(
    mut tiling: Tiling,
    sizes: Sizes,
    target: &Target,
    kernel: impl FnOnce(Constants, &[Stage], &mut Parameters) -> C,
) -> Option<Dispatch> {
    let (affine, workgroup_size) = (&tiling.affine, target.workgroup_size());
    let with_stores = |&(stores, penalty): &(i64, f64)| {
        // One more leaves room for runs that begin inside a word.
        let loads = MAX_LOADS.min(stores * (affine.source_unit / affine.unit).max(1) + 1);
        shape::cheapest(affine, TileBudget { workgroup_size, stores, loads, slot_cost: SLOT_COST })
            .map(|(tile, cost)| (tile, stores, cost * penalty))
    };
    let (mut tile, stores, _) =
        sizes.iter().filter_map(with_stores).min_by(|a, b| a.2.total_cmp(&b.2))?;
    // If the runs of the source fetch far more than the tile uses, tiling gains nothing.
    if tile.fetched() > 5 * tile.elements() * affine.source_unit {
        return None;
    }
    tiling.pad_to_form(&mut tile)?;

    let (affine, loads) =
        (&tiling.affine, LOADS.into_iter().find(|&loads| loads >= tile.loads(workgroup_size))?);
    // A quarter more than the loads need leaves room to spread them over the banks. Idle loads go to the
    // last words.
    let tile_words = MAX_TILE_WORDS.min(loads * workgroup_size * 5 / 4 + 64 + workgroup_size);
    let layout = TileLayout::spread(affine, &tile, tile_words - workgroup_size)?;
    // Looking up places costs the most for the least data, and coefficients are loaded for each element.
    let least = match affine.lookup {
        OF_PLACES => REPEATS.end() / affine.unit,
        _ => REPEATS.start() << affine.coefficients.len(),
    };
    let grid =
        Grid::new(affine, &tile, |tiles| (tiles / AMPLE_WORKGROUPS).clamp(least, *REPEATS.end()));

    let (mut words, constants) = tiling.begin(&tile, &grid, target)?;
    words.push([layout.gap_shift]);
    for (at, (source, address)) in affine.sources.iter().zip(&layout.addresses).enumerate() {
        words.linear(&source.address, affine.source_unit, tiling.has_pairs);
        words.linear(address, 1, tiling.has_pairs);
        tiling.write_borders(&mut words, at);
    }
    let mut coordinates = affine.sources[0].address.strides().skip(tile.steps.len());
    let shifts = affine.lookup == OF_RUNS
        && coordinates.any(|(stride, count)| {
            count > 1 && (stride.linear | stride.odd) * affine.source_unit % 4 != 0
        });
    let [stores, load_count, tile_words] = [stores, loads, tile_words].map(|count| count as u32);
    let own = Constants { tile: constants, stores, loads: load_count, tile_words, shifts };
    let pipeline = target.pipeline(kernel(own, &affine.coefficients, &mut words));

    let (mut at, mut first_slot, is_joined) = (0, 0, affine.sources.len() > 1);
    for _ in 0..if is_joined { loads } else { 1 } {
        // Loads that no source needs are given to the last, and lie past its runs.
        if first_slot >= tile.sources[at].runs.slots() && at + 1 < tile.sources.len() {
            (at, first_slot) = (at + 1, 0);
        }
        if is_joined {
            words.push([at as i64, first_slot, tiling.numbers[at] as i64]);
        }
        words.push([grid.step(&affine.sources[at].address, affine.source_unit, &tile)]);
        write_load(&mut words, &tiling, &tile, (at, &layout.addresses[at]))?;
        first_slot += workgroup_size;
    }
    Some(target.dispatch(pipeline, tiling.bindings, words, grid.workgroups() * workgroup_size))
}

/// The rest of what `next_load` reads for one source, which lies at `in_tile`.
fn write_load(
    words: &mut Parameters,
    tiling: &Tiling,
    tile: &Tile,
    (at, in_tile): (usize, &Stage),
) -> Option<()> {
    let Tiling { affine, has_pairs, bindings, numbers, .. } = tiling;
    let (source, own, rank) = (&affine.sources[at], &tile.sources[at], tile.steps.len());
    words.push([
        last_word(bindings[numbers[at]]?),
        own.runs.slots(),
        own.span.low * affine.source_unit,
    ]);
    words.divisor(own.runs.words);
    let mut outer_axes = own.outer_axes();
    for place in 1..rank {
        let axis = outer_axes.next();
        let of = |stage: &Stage| axis.map_or(Axis::new(1, Stride::ZERO), |axis| stage.axes[axis]);
        if place + 1 < rank {
            words.divisor(axis.map_or(1, |axis| tile.extents[axis]));
        }
        words.scaled_stride(of(&source.address).stride, affine.source_unit, *has_pairs);
        words.scaled_stride(of(in_tile).stride, 1, *has_pairs);
        words.0.extend(
            (affine.lookup == OF_RUNS).then_some(of(&source.address).index_stride.linear as u32),
        );
    }
    if let Some(lookup) = source.reach.lookup.as_ref().filter(|_| affine.lookup == OF_RUNS) {
        let reaches = source.reach.axes.iter().map(|axis| axis.index_stride.span(axis.positions()));
        let tuples = reaches.fold(Span::at(lookup.offset), Span::plus);
        words.push([tuples.low, tuples.high]);
    }
    outer_axes.next().is_none().then_some(())
}
