//! Writes whose source ends in a conversion.
//!
//! Each operand makes a [`Move`] to the same destination, and all are cut together until each fits.

use std::sync::Arc;

use super::cut::StageId;
use super::{Cut, LinedUp, Live, Move, Piece, Splitter};
use crate::map::{Conversion, Map, OPERANDS, Sampler, Slot, Stage, Stride};
use crate::plan::fuse::Legality;
use crate::plan::ir::Binding;
use crate::types::{DType, DispatchLimits};

/// More strides, in all operands' stages together, could overflow a dispatch's parameters.
const MAX_STRIDES: usize = 200;

/// A conversion that fits one dispatch. It counts in blocks, where it writes those whole.
#[derive(Clone, Debug)]
pub struct ConvertedMove {
    pub slot: Slot,
    pub destination: Stage,
    pub dtype: DType,
    pub conversion: Arc<Conversion>,
    /// The maps of `x`, the coefficients, the sampler and the masks, from an index into the destination.
    pub x: Map,
    pub coefficients: [Option<Map>; 2],
    pub sampled: [Option<Map>; 2],
    pub masks: Vec<[Option<Map>; 2]>,
    pub last_tuple_wins: bool,
    pub live: Option<Live>,
    pub is_by_address: bool,
}

/// The destination and the map in units of what is written together. If the write could not be cut to fit bindings, it goes through
/// dense scratch, and the map is a plain one.
pub fn in_blocks(splitter: &mut Splitter, to: Stage, map: Map) -> (Stage, Map) {
    let limits = splitter.limits;
    let can_split = |(to, blocks): &(Stage, Map)| {
        can_split_anyhow(&map, &limits) || lines_up(to, blocks, &limits)
    };
    match blocks_of(&to, &map) {
        Some(blocks) if to.is_contiguous() || can_split(&blocks) => blocks,
        _ => (to, splitter.through_scratch(map)),
    }
}

pub fn blocks_of(to: &Stage, map: &Map) -> Option<(Stage, Map)> {
    let conversion = map.conversion.as_ref()?;
    let to = to.starts_of(conversion.formula.written_together(), Stride::UNIT)?;
    Some((to, Map { stages: conversion.in_blocks(&map.stages)?, ..map.clone() }))
}

/// Whether it can be cut, whatever its destination.
pub fn can_split_anyhow(map: &Map, limits: &DispatchLimits) -> bool {
    let limits = map.conversion.as_ref().map_or(*limits, |own| for_blocks(own, map.dtype, limits));
    map.operands().iter().all(|(own, _)| limits.can_split_map(own))
}

/// Whether it can be cut if its destination is contiguous.
pub fn can_split_in_order(map: &Map, limits: &DispatchLimits) -> bool {
    let in_order = || blocks_of(&Stage::linear(0, map.stages[0].size()), map);
    can_split_anyhow(map, limits)
        || in_order().is_some_and(|(to, blocks)| lines_up(&to, &blocks, limits))
}

/// Whether each operand's map has the destination's axes, so that cutting one of those narrows what it reads.
pub fn lines_up(to: &Stage, blocks: &Map, limits: &DispatchLimits) -> bool {
    let moves = operand_moves(&Move::new(Slot::Scratch(0), to.clone(), blocks.clone()));
    moves
        .iter()
        .flatten()
        .all(|own| own.source.stages.len() == 1 || limits.can_split_map(&own.source))
}

/// With `scatters`, one spare binding is kept for the destination's indices.
pub fn can_bind(map: &Map, scatters: bool, limits: &DispatchLimits) -> bool {
    let mut operands = map.operands();
    let mapped = 1..operands.len();
    operands
        .extend(map.sampler().into_iter().flat_map(Sampler::whole_operands).map(|own| (own, 1)));
    let reads = operands.iter().enumerate().flat_map(|(at, (own, length))| {
        let has_first_binding = !mapped.contains(&at) && own.slot.is_some();
        Binding::read_in_runs(own, own.dtype.bytes(), *length, limits.alignment)
            .skip(has_first_binding.into())
    });
    let shared = share_bindings(&reads.collect::<Vec<_>>(), limits);
    let strides =
        operands.iter().flat_map(|(own, _)| &own.stages).map(|own| 1 + own.strides().count());
    shared.is_some_and(|numbers| !(scatters && numbers.contains(&1)))
        && strides.sum::<usize>() <= MAX_STRIDES
}

/// The taps may take half of a binding, which leaves the rest to the axes that can be cut.
pub fn can_bind_taps(map: &Map, limits: &DispatchLimits) -> bool {
    let is_whole = |source: &Map| {
        let size = source.stages[0].size();
        let whole = Move::new(Slot::Scratch(0), Stage::linear(0, size), source.clone());
        size <= DispatchLimits::MAX_INDICES && whole.cut_for_source(limits).is_none()
    };
    map.conversion
        .as_ref()
        .is_some_and(|own| own.run_lengths()[0] <= limits.max_reach(own.x.dtype.bytes()))
        && map.sampler().and_then(Sampler::source).is_none_or(is_whole)
}

/// The one piece that gives a conversion's results in order. Its slot means nothing.
pub fn in_order(map: &Map) -> Option<ConvertedMove> {
    let whole = whole_in_order(map);
    Some(join(operand_moves(&whole), &whole, map.conversion.as_ref()?))
}

fn whole_in_order(map: &Map) -> Move {
    Move::new(Slot::Scratch(0), Stage::linear(0, map.stages[0].size()), map.clone())
}

pub fn can_write_texels(map: &Map, channels: i64, limits: &DispatchLimits) -> bool {
    let Some(piece) = in_order(map) else { return false };
    let limits = for_blocks(&piece.conversion, map.dtype, limits);
    let others = piece.sampled.iter().chain(&piece.coefficients).flatten();
    let stages = || LinedUp::of(&piece.destination, [&piece.x].into_iter().chain(others));
    let is_one_place = |(_, strides): (_, Vec<i64>)| {
        LinedUp::is_one_place(&strides, piece.sampled.iter().flatten().count())
    };
    let moves = operand_moves(&whole_in_order(map));
    piece.destination.size() / channels <= limits.units
        && moves.iter().flatten().all(|own| own.cut_for_source(&limits).is_none())
        && (channels == 1
            || stages().is_some_and(|own| own.without_last(channels).is_some_and(is_one_place)))
}

/// Which of the two spare bindings, beside those of `x` and the destination, each range goes in. It uses the second only if it must.
pub fn share_bindings(ranges: &[Binding], limits: &DispatchLimits) -> Option<Vec<usize>> {
    let can_share = |a: &Binding, b: &Binding| {
        a.slot == b.slot && a.hull(*b).size as i64 <= limits.binding_bytes
    };
    // A range that cannot share with one that is placed goes in the other binding.
    let mut numbers = vec![None; ranges.len()];
    for first in (0..ranges.len()).rev() {
        let mut pending = Vec::from_iter(numbers[first].is_none().then_some((first, 0)));
        while let Some((at, number)) = pending.pop() {
            match numbers[at].replace(number) {
                Some(placed) => (placed == number).then_some(())?,
                None => {
                    let rivals = (0..ranges.len())
                        .filter(|&other| other != at && !can_share(&ranges[at], &ranges[other]));
                    pending.extend(rivals.map(|other| (other, 1 - number)));
                }
            }
        }
    }
    numbers.into_iter().collect()
}

/// Leaves room for the rest of a block, after the last address of each side.
fn for_blocks(conversion: &Conversion, dtype: DType, limits: &DispatchLimits) -> DispatchLimits {
    let formula = conversion.formula;
    let ([together, ..], sampler) = (conversion.run_lengths(), conversion.sampler.as_ref());
    let boxes = if sampler.is_some_and(|own| own.maps[1].is_some()) { 16 } else { 0 };
    let beyond = ((together - 1) * conversion.x.dtype.bytes())
        .max(boxes)
        .max((formula.written_together() - 1) * dtype.bytes());
    // A workgroup may take as little as one block.
    let each =
        if formula.reduces() { together.max(64) } else { sampler.map_or(1, Sampler::tap_count) };
    DispatchLimits {
        binding_bytes: limits.binding_bytes - (beyond + 15) / 16 * 16,
        units: (limits.units / each).max(1),
        ..*limits
    }
}

/// A move for each operand, all along the same axes.
fn operand_moves(whole: &Move) -> [Option<Move>; OPERANDS] {
    let Some(conversion) = &whole.source.conversion else { return Default::default() };
    let as_cast = |own: Map| Map { dtype: whole.source.dtype, cast_from: Some(own.dtype), ..own };
    let maps = conversion.through(&whole.source.stages).map(|own| own.map(as_cast));
    let finer = |to, map: &Map| Move::along(whole.slot, to, map.clone(), true).destination;
    let to = maps.iter().flatten().fold(whole.destination.clone(), finer);
    maps.map(|own| Some(Move::along(whole.slot, to.clone(), own?, false)))
}

/// The move must be [`in_blocks`].
pub fn split(splitter: &mut Splitter, whole: &Move) {
    for piece in cut(splitter, whole, true).unwrap_or_default() {
        splitter.push(Piece::Convert(Box::new(piece)));
    }
}

/// The pieces of a move that is cut only into windows of its look-ups. If it must be cut along an axis, this gives the
/// row-major position of that cut instead.
pub fn windows(splitter: &Splitter, whole: &Move) -> Result<Vec<ConvertedMove>, i64> {
    cut(splitter, whole, false)
}

fn cut(splitter: &Splitter, whole: &Move, cuts_axes: bool) -> Result<Vec<ConvertedMove>, i64> {
    let Some(conversion) = &whole.source.conversion else { return Ok(Vec::new()) };
    let limits = for_blocks(conversion, whole.source.dtype, &splitter.limits);
    let (mut pending, mut pieces) = (vec![operand_moves(whole)], Vec::new());
    pending[0].iter_mut().flatten().for_each(Move::narrow_later_stages);
    let has_variant = conversion.sampler.is_none() && conversion.formula.can_take_addresses();
    let is_by_address =
        has_variant && pending[0][0].as_ref().is_some_and(|x| splitter.takes_addresses(x));
    pending[0][0].iter_mut().for_each(|x| x.is_by_address = is_by_address);
    let find_cut = |at: usize, own: &Move| match (is_by_address, at) {
        (false, _) => own.cut_for_move(&limits),
        (true, 0) => own.cut_for_addresses(&limits),
        // The coefficients are still bound.
        (true, _) => own.cut_for_source(&limits),
    };
    while let Some(moves) = pending.pop() {
        let cut = (0..moves.len()).find_map(|at| Some((at, find_cut(at, moves[at].as_ref()?)?)));
        let Some((cause, cut)) = cut else {
            pieces.push(join(moves, whole, conversion));
            continue;
        };
        if let (Cut::Axis { axis, at }, Some(own), false) = (cut, &moves[cause], cuts_axes) {
            return Err(own.destination.extents().skip(axis + 1).product::<i64>() * at);
        }
        // The window of one operand's look-up is its own.
        let is_shared = !matches!(cut, Cut::Coordinate { id: StageId::Source(_), .. });
        let side = |after| {
            let cut_one = |at: usize, own: Move| {
                if is_shared || at == cause { own.side(cut, after) } else { own }
            };
            std::array::from_fn(|at| Some(cut_one(at, moves[at].clone()?)))
        };
        pending.extend([side(true), side(false)]);
    }
    Ok(pieces)
}

fn join(
    [x, scale, shift, positions, boxes, masks @ ..]: [Option<Move>; OPERANDS],
    whole: &Move,
    conversion: &Arc<Conversion>,
) -> ConvertedMove {
    let stored = |Move { source, .. }: Move| {
        let mut map = source.without_cast();
        map.simplify();
        map
    };
    let x = x.expect("every conversion has an `x`");
    let (is_by_address, mut masks) = (x.is_by_address, masks.into_iter());
    ConvertedMove {
        slot: whole.slot,
        destination: x.destination.clone(),
        dtype: whole.source.dtype,
        conversion: conversion.clone(),
        x: stored(x),
        coefficients: [scale, shift].map(|own| own.map(stored)),
        sampled: [positions, boxes].map(|own| own.map(stored)),
        masks: conversion
            .masks
            .iter()
            .map(|_| [(); 2].map(|()| masks.next().flatten().map(stored)))
            .collect(),
        last_tuple_wins: whole.last_tuple_wins,
        live: None,
        is_by_address,
    }
}
