//! Arithmetic scatters: the tuples are sorted by key, and each key's updates are reduced by a fixed tree.
//!
//! Updates that exceed the limits go up the tree in several *rounds*.

use super::scatter_reduce::{self, TreeOutput};
use super::{scatter_finish, scatter_keys, zeroed_scratch};
use crate::graph::Reduction;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::{Entries, sort};
use crate::plan::split::{Cut, ENTRY_BYTES, Keys, tuples_and_columns};
use crate::types::{DType, DispatchLimits};
use glsl::{Constant, reduced};

/// What stays the same through every round and tier of one scatter.
pub struct Tree {
    pub constants: reduced::Constants,
    pub reduction: Reduction,
    /// The bytes of a unit while it is being reduced.
    pub value_bytes: i64,
    /// The entries that one invocation reduces.
    pub block: i64,
}

impl Tree {
    /// With `quads`, a unit is four elements.
    pub fn new(dtype: DType, quads: bool, reduction: Reduction, target: &Target) -> Self {
        let value_bytes = dtype.bytes().max(4) * if quads { 4 } else { 1 };
        let constants = reduced::Constants { dtype, quads };
        Self { constants, reduction, value_bytes, block: target.tuning.reduce_block }
    }

    /// The parameters for the reduction, and for whether it includes the base.
    pub fn rule(&self) -> [i64; 2] {
        [self.reduction.reduce.bits().into(), self.reduction.include_base.into()]
    }

    pub fn blocks(&self, entries: i64) -> i64 {
        (entries + self.block - 1) / self.block
    }

    /// What a tier hands to the next: the number of entries, where their values start, and the bytes of both.
    pub fn carry(&self, entries: i64, columns: i64) -> Option<(i64, i64, i64)> {
        let carried = 2 * self.blocks(entries);
        let first_value = carried * ENTRY_BYTES / self.value_bytes;
        let bytes = (first_value + carried * columns) * self.value_bytes;
        (!self.reduction.unique && entries > self.block).then_some((carried, first_value, bytes))
    }

    fn cut_for_round(&self, piece: &Move, limits: &DispatchLimits) -> Option<Cut> {
        let (tuples, max_tuples) = (piece.tuple_count(), Keys::max_tuples(limits));
        let carry = self.carry(tuples, piece.destination.size() / tuples);
        let carry_fits = carry.is_none_or(|(.., bytes)| bytes <= limits.binding_bytes);
        let max_tuples = if carry_fits { max_tuples } else { max_tuples.min(tuples / 2) };
        piece
            .cut_for_tuples(limits, max_tuples)
            .or_else(|| piece.cut_for_count(0..piece.destination.axes.len(), limits.units))
            .or_else(|| piece.cut_for_source(limits))
    }
}

/// What one tier of the tree reads.
pub struct Tier {
    /// In order of key.
    pub entries: Entries,
    pub values: Binding,
    /// Locates each column of an entry's values.
    pub columns: Stage,
    /// Whether the values are the updates themselves, rather than partial results.
    pub is_first: bool,
}

impl Tier {
    /// Entries whose binding also has their values, `width` for each, from the unit `first_value` on.
    pub fn carried(entries: Entries, first_value: i64, width: i64) -> Self {
        let columns = Stage::linear(first_value, width);
        Self { entries, values: entries.binding, columns, is_first: false }
    }
}

/// Takes the keys, the updates' binding, and the stages of their rows and columns. `None` unless it suits.
type BinsKernel = fn(&Tree, &Keys, Binding, [&Stage; 2], &mut Target) -> Option<(Dispatch, Tier)>;

/// A kernel that can take the place of the sort and the first tier.
pub struct ReduceWithoutSorting {
    pub dispatch: BinsKernel,
    pub general_pipeline: fn(&Tree) -> PipelineKey,
    /// A bound on its scratch, for up to this many tuples and columns.
    pub max_scratch: fn(&Tree, i64, i64) -> i64,
}

pub fn reduce(piece: Move, reduction: Reduction, target: &mut Target, tasks: &mut Vec<Task>) {
    let (dtype, mut wide) = (piece.source.dtype, piece.clone());
    if dtype.size() <= 4 && wide.widen_by(4) {
        let quads = rounds(wide, &Tree::new(dtype, true, reduction, target), target);
        // The general pipelines take one element at a time and cannot mix with quads, so all of these must exist.
        let is_usable = |task: &Task| task.pipeline().is_none_or(|key| target.may_use(key));
        if quads.iter().all(is_usable) {
            return tasks.extend(quads);
        }
    }
    tasks.extend(rounds(piece, &Tree::new(dtype, false, reduction, target), target));
}

fn rounds(mut whole: Move, tree: &Tree, target: &mut Target) -> Vec<Task> {
    let (limits, mut tasks) = (target.limits, Vec::new());
    let find_round = |piece: &Move| tree.cut_for_round(piece, &limits);
    if find_round(&whole).is_none() {
        let destination = target.bind_data(whole.slot, &mut whole.destination, whole.unit);
        round(whole, tree, (destination.for_writing(), false), target, &mut tasks);
        return tasks;
    }
    // Rounding to 16 bits, dividing and including the base must each happen once. So the rounds add to a
    // total and a count for every address, and a last dispatch finishes those.
    let total_bytes = tree.value_bytes + 4;
    let max_totals = limits.max_span(total_bytes).min(limits.units);
    for mut part in whole.split(|piece| piece.cut_for_destination_span(max_totals)) {
        let destination =
            target.bind_data(part.slot, &mut part.destination, part.unit).for_writing();
        let span = part.destination.span();
        let totals = zeroed_scratch(span.len() * total_bytes / 4, target, &mut tasks);
        part.destination.offset -= span.low;
        for piece in part.split(find_round) {
            round(piece, tree, (totals.for_writing(), true), target, &mut tasks);
        }
        tasks.push(scatter_finish::dispatch(tree, totals, destination, span, target).into());
    }
    tasks
}

/// The piece's destination must already be relative to `binding`.
fn round(
    piece: Move,
    tree: &Tree,
    (binding, into_totals): (Binding, bool),
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let rank = piece.tuple_rank();
    let Some(slot) = piece.source.slot else { return };
    let mut updates = piece.source.last().clone();
    let values = target.bind_data(slot, &mut updates, piece.unit);
    let (tuples, columns) = tuples_and_columns(piece.destination, rank);
    let keys = Keys::of(tuples);
    let columns = Stage { offset: keys.base, ..columns };
    let results = TreeOutput { binding, into_totals, columns, key_stride: keys.stride };

    let (rows, columns) = tuples_and_columns(updates, rank);
    let bins = target.tuning.bins.as_ref();
    let bins =
        bins.and_then(|bins| (bins.dispatch)(tree, &keys, values, [&rows, &columns], target));
    let mut next = Some(if let Some((dispatch, tier)) = bins {
        tasks.push(dispatch.into());
        tier
    } else {
        let entries = scatter_keys::add(keys, rows, target, tasks);
        let entries = if tree.reduction.unique { entries } else { sort(entries, target, tasks) };
        Tier { entries, values, columns, is_first: true }
    });
    while let Some(tier) = next {
        next = scatter_reduce::add(tree, tier, &results, target, tasks);
    }
}
