//! Scatters, at a cost of outputs plus updates.
//!
//! A scatter is a move whose destination has a look-up. Its leading axes go over index *tuples*, and the rest
//! over the *columns* that each tuple updates. A tuple's *key* numbers the row that it addresses.

use super::{Move, Piece, Splitter};
use crate::graph::Reduction;
use crate::map::{Axis, Coordinate, IndexRule, Lookup, Map, Slot, Stage, Stride};
use crate::types::{DType, DispatchLimits, Reduce};

/// The bytes of an entry: a tuple's key, and a word of payload.
pub const ENTRY_BYTES: i64 = 8;

/// Up to these sizes, a `replace` is a single move, in which each invocation looks through the later tuples for
/// one with its own key. Such a move can share a dispatch.
const FEW_TUPLES: i64 = 16;
const FEW_BYTES: i64 = 256 << 10;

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
    mut updates: Map,
    reduction: Reduction,
) {
    if reduction.reduce == Reduce::Replace {
        updates = splitter.splittable(updates, |updates| Move::lines_up(&to, updates, true));
    }
    let (whole, limits) = (Move::new(slot, to, updates), splitter.limits);
    let unique = reduction.unique || whole.tuple_count() == 1;
    match reduction.reduce {
        _ if is_one_move(&whole.destination, whole.tuple_count(), whole.unit, reduction) => {
            splitter.add_move(Move { last_tuple_wins: !unique, ..whole })
        }
        Reduce::Replace => replace(splitter, whole),
        _ => {
            for piece in whole.split(|piece| piece.cut_for_destination(&limits)) {
                splitter.push(Piece::Reduce(Box::new(piece), Reduction { unique, ..reduction }));
            }
        }
    }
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
    let find_cut = |piece: &Move| {
        piece.cut_for_destination(&limits).or_else(|| piece.cut_for_tuples(&limits, max_tuples))
    };
    for piece in whole.split(find_cut) {
        let (tuples, columns) = tuples_and_columns(piece.destination.clone(), piece.tuple_rank());
        let (positions, keys) = (Stage::row_major(tuples.extents()), Keys::of(tuples));
        let winners = splitter.slots.new_scratch(4 * positions.size());

        let (length, stride) = (keys.dropped, Stride::of(keys.stride));
        let coordinates = vec![Coordinate { at: 0, length, first: 0, count: length, stride }];
        let rule = IndexRule::default();
        let lookup = Lookup { slot: winners, dtype: DType::U32, offset: 0, rule, coordinates };
        let over_winners =
            |axis: &Axis| Axis { index_stride: axis.stride, stride: Stride::ZERO, ..*axis };
        let axes = positions.axes.iter().map(over_winners).chain(columns.axes).collect();
        let destination = Stage { lookup: Some(Box::new(lookup)), ..Stage::plain(keys.base, axes) };
        let (keys, positions) = (Box::new(keys), Box::new(positions));
        splitter.push(Piece::Deduplicate { keys, positions, winners });
        splitter.add_move(Move { destination, ..piece });
    }
}

/// A stage's first `rank` axes, with its offset and look-up; and the other axes, from address 0.
pub fn tuples_and_columns(mut stage: Stage, rank: usize) -> (Stage, Stage) {
    let columns = Stage::plain(0, stage.axes.split_off(rank));
    (stage, columns)
}
