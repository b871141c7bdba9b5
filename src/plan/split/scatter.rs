//! Scatters, at a cost of outputs plus updates.
//!
//! A scatter is a move whose destination has a look-up. Its leading axes go over index *tuples*, and the rest
//! over the *columns* that each tuple updates. A tuple's *key* numbers the row that it addresses.

use super::{Move, Piece, Splitter};
use crate::graph::{ENTRY_BYTES, Reduction};
use crate::map::{Axis, Coordinate, IndexRule, Lookup, Map, Slot, Stage, Stride, View};
use crate::plan::fuse::{RowWeights, Write};
use crate::types::{DType, DispatchLimits, Reduce};

/// Up to these sizes, a `replace` is a single move, in which each invocation looks through the later tuples for
/// one with its own key. Such a move can share a dispatch.
const FEW_TUPLES: i64 = 16;
const FEW_BYTES: i64 = 256 << 10;

/// The copy of a base skips replaced rows if they are this long, and at least one in so many.
const MIN_SKIPPED_BYTES: i64 = 128;
const MAX_KEYS_PER_TUPLE: i64 = 8;

/// The keys of a scatter's tuples. Key `k` stands for the address `base + k * stride`.
#[derive(Clone, Debug)]
pub struct Keys {
    /// Gives the key of each tuple.
    pub stage: Stage,
    /// One past the last key. A tuple that is out of range, or in another piece's window, gets this key.
    pub dropped: i64,
    pub base: i64,
    pub stride: i64,
}

/// Writes into `winners` the key of each tuple, or the dropped key if a later tuple has the same.
#[derive(Debug)]
pub struct Deduplication {
    pub keys: Keys,
    pub positions: Stage,
    pub winners: Slot,
    /// If set, it also leaves a word for each key there, which is 0 unless a tuple has that key.
    pub claims: Option<Slot>,
}

impl Keys {
    /// `tuples` gives the address of each tuple's first column.
    pub fn of(mut tuples: Stage) -> Self {
        tuples.collapse();
        let (span, stride) = (tuples.span(), tuples.stride_gcd().max(1));
        tuples.offset -= span.low;
        tuples.divide(stride);
        Self { stage: tuples, dropped: (span.len() - 1) / stride + 1, base: span.low, stride }
    }

    /// The most tuples whose entries one dispatch can handle.
    pub fn max_tuples(limits: &DispatchLimits) -> i64 {
        (limits.binding_bytes / ENTRY_BYTES).min(limits.units)
    }
}

pub fn split(
    splitter: &mut Splitter,
    slot: Slot,
    to: Stage,
    updates: Map,
    (reduction, weights): (Reduction, Option<Box<RowWeights>>),
) {
    let (to, updates) = if reduction.reduce == Reduce::Replace {
        splitter.writable(to, updates)
    } else {
        (to, updates)
    };
    let (whole, limits) = (Move::new(slot, to, updates), splitter.limits);
    let unique = reduction.unique || whole.tuple_count() == 1;
    match reduction.reduce {
        _ if is_one_move(&whole.destination, whole.tuple_count(), whole.unit, reduction) => {
            splitter.add_move(Move { last_tuple_wins: !unique, ..whole })
        }
        Reduce::Replace => replace(splitter, whole),
        _ if has_keys_by_address(splitter, &whole) && weights.is_none() => {
            let (whole, reduction) =
                (Move { is_by_address: true, ..whole }, Reduction { unique, ..reduction });
            splitter.push(Piece::Reduce(Box::new(whole), reduction, None));
        }
        _ => {
            for piece in whole.split(|piece| piece.cut_for_destination(&limits)) {
                let reduction = Reduction { unique, ..reduction };
                splitter.push(Piece::Reduce(Box::new(piece), reduction, weights.clone()));
            }
        }
    }
}

/// Whether a scatter's destination is taken by address, with keys for all of it.
fn has_keys_by_address(splitter: &Splitter, whole: &Move) -> bool {
    let keys = || Keys::of(tuples_and_columns(whole.destination.clone(), whole.tuple_rank()).0);
    splitter.takes_addresses(whole)
        && whole.cut_for_addresses(&splitter.limits).is_none()
        && keys().dropped <= DispatchLimits::MAX_INDICES
}

/// Whether a scatter needs no kernel but a move's.
pub fn is_one_move(destination: &Stage, tuples: i64, unit: i64, reduction: Reduction) -> bool {
    let is_tiny = destination.lookup.is_some()
        && tuples <= FEW_TUPLES
        && destination.size() * unit <= FEW_BYTES;
    reduction.reduce == Reduce::Replace && (reduction.unique || tuples == 1 || is_tiny)
}

/// Drops every tuple but the last of each key. What remains is unique, so a move that looks up the surviving
/// keys can write it.
fn replace(splitter: &mut Splitter, whole: Move) {
    let (limits, max_tuples) = (splitter.limits, Keys::max_tuples(&splitter.limits));
    // Later pieces have later tuples, so they rightly overwrite earlier ones.
    let has_windows = !has_keys_by_address(splitter, &whole);
    let find_cut = |piece: &Move| {
        piece
            .cut_for_destination(&limits)
            .filter(|_| has_windows)
            .or_else(|| piece.cut_for_tuples(&limits, max_tuples))
    };
    for piece in whole.split(find_cut) {
        let moved = deduplicate(splitter, piece, None);
        splitter.add_move(moved);
    }
}

/// Returns the move of the tuples that remain.
fn deduplicate(splitter: &mut Splitter, piece: Move, claims: Option<Slot>) -> Move {
    let (tuples, columns) = tuples_and_columns(piece.destination.clone(), piece.tuple_rank());
    let (positions, keys) = (Stage::row_major(tuples.extents()), Keys::of(tuples));
    let winners = splitter.slots.new_scratch(4 * positions.size());
    let over_winners =
        |axis: &Axis| Axis { index_stride: axis.stride, stride: Stride::ZERO, ..*axis };
    let axes = positions.axes.iter().map(over_winners).chain(columns.axes).collect();
    let lookup = lookup_in(winners, keys.dropped, keys.stride);
    let destination = Stage { lookup, ..Stage::plain(keys.base, axes) };
    splitter.push(Piece::Deduplicate(Box::new(Deduplication { keys, positions, winners, claims })));
    Move { destination, ..piece }
}

/// Looks up words that are in range below `length`.
fn lookup_in(slot: Slot, length: i64, stride: i64) -> Option<Box<Lookup>> {
    let coordinates =
        vec![Coordinate { at: 0, length, first: 0, count: length, stride: Stride::of(stride) }];
    Some(Box::new(Lookup {
        slot,
        dtype: DType::U32,
        offset: 0,
        rule: IndexRule::default(),
        coordinates,
    }))
}

/// Pairs the copy of `base` into `to` with the `next` write, if that scatter replaces so many long rows that the copy
/// should skip them. Gives the scatter, and the copy with an axis that goes over the scatter's keys.
pub fn onto_base(
    to: &View,
    base: &Map,
    next: &Write,
    limits: &DispatchLimits,
) -> Option<[Move; 2]> {
    let Write::Scatter { slot, destination, updates, reduction, .. } = next else { return None };
    let is_large = updates.stages[0].size() * to.dtype.bytes() >= FEW_BYTES
        && updates.stages[0].size() * MAX_KEYS_PER_TUPLE >= to.stage.size();
    if !(is_large
        && base.conversion.is_none()
        && updates.conversion.is_none()
        && *slot == to.slot
        && reduction.reduce == Reduce::Replace
        && to.stage.is_contiguous())
    {
        return None;
    }
    let scatter = Move::new(*slot, destination.clone(), updates.clone());
    let (tuples, mut rows) = tuples_and_columns(scatter.destination.clone(), scatter.tuple_rank());
    let row = *rows.axes.last().filter(|_| tuples.lookup.is_some())?;
    let keys = Keys::of(tuples);
    rows.axes.push(Axis::new(keys.dropped, Stride::of(keys.stride)));
    rows.axes.sort_by_key(|axis| -axis.stride.linear);
    let tiles_base =
        rows.is_contiguous() && (keys.base, rows.size()) == (to.stage.offset, to.stage.size());
    let over_keys = rows
        .axes
        .iter_mut()
        .find(|axis| (axis.extent, axis.stride.linear) == (keys.dropped, keys.stride))?;
    (over_keys.index_stride, rows.offset) = (Stride::UNIT, keys.base);
    let copy = tiles_base.then(|| Move::new(*slot, rows, base.clone()))?;
    let has_long_rows = row.is_contiguous() && row.extent * scatter.unit >= MIN_SKIPPED_BYTES;
    let fits = [&scatter, &copy].iter().all(|own| own.cut_for_move(limits).is_none())
        && scatter.tuple_count() <= Keys::max_tuples(limits);
    (has_long_rows && fits && is_cheap_to_skip(&copy)).then_some([scatter, copy])
}

/// Only plain rows, and constants in whole chunks, have a fast kernel for a destination that is looked up.
fn is_cheap_to_skip(copy: &Move) -> bool {
    let is_row = |row: &Axis| row.is_contiguous() && row.border.is_none();
    match &copy.source.stages[..] {
        _ if !copy.source.reads_data() => copy.destination.widened(16 / copy.unit).is_some(),
        [only] => copy.source.cast_from.is_none() && only.axes.last().is_some_and(is_row),
        _ => false,
    }
}

/// The copy looks up the claims, where only a 0 is in range.
pub fn replace_and_keep(splitter: &mut Splitter, [scatter, mut copy]: [Move; 2]) {
    let claims = splitter.slots.new_scratch(4 * copy.tuple_count());
    copy.destination.lookup = lookup_in(claims, 1, 0);
    let moved = deduplicate(splitter, scatter, Some(claims));
    [copy, moved].into_iter().for_each(|own| splitter.add_move(own));
}

/// A stage's first `rank` axes, with its offset and look-up; and the other axes, from address 0.
pub fn tuples_and_columns(mut stage: Stage, rank: usize) -> (Stage, Stage) {
    let columns = Stage::plain(0, stage.axes.split_off(rank));
    (stage, columns)
}
