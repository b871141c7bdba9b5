//! Arithmetic scatters. Unless bins or atomics suit, the tuples are sorted by key, and each key's updates are
//! reduced by a fixed tree.
//!
//! Updates that exceed the limits go up the tree in several *rounds*.

use super::scatter_reduce::{self, TreeOutput};
use super::{
    add_move, scatter_atomic, scatter_finish, scatter_keys, scatter_sorted_keys, zeroed_scratch,
};
use crate::graph::{ENTRY_BYTES, Reduction};
use crate::plan::fuse::RowWeights;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::Entries;
use crate::plan::split::{Cut, Keys, tuples_and_columns};
use crate::types::{DType, DispatchLimits};
use glsl::{Constant, reduced};

/// So many entries are the last tier. If all have one key, a single workgroup reduces them.
const LAST_TIER_ENTRIES: i64 = 2048;
/// The neighbouring elements of a row that a workgroup reduces: a cache line of words.
const TEAM_ELEMENTS: u64 = 32;

/// What stays the same through every round and tier of one scatter.
pub struct Tree {
    pub constants: reduced::Constants,
    pub reduction: Reduction,
    /// The bytes of a unit while it is being reduced.
    pub value_bytes: i64,
    /// The entries that one invocation reduces.
    pub block: i64,
    pub workgroup_size: i64,
    /// The type of the updates, if their rows have weights.
    pub weighted: Option<DType>,
    pub is_by_address: bool,
}

impl Tree {
    /// With `quads`, a unit is four elements.
    pub fn new(dtype: DType, quads: bool, reduction: Reduction, target: &Target) -> Self {
        let value_bytes = dtype.bytes().max(4) * if quads { 4 } else { 1 };
        let constants = reduced::Constants { dtype, quads };
        Self {
            constants,
            reduction,
            value_bytes,
            block: target.tuning.reduce_block,
            workgroup_size: target.workgroup_size(),
            weighted: None,
            is_by_address: false,
        }
    }

    /// The bytes of a running total: a value and a count.
    pub fn total_bytes(&self) -> i64 {
        self.value_bytes + size_of::<u32>() as i64
    }

    /// The parameters for the reduction, and for whether it includes the base.
    pub fn rule(&self) -> [i64; 2] {
        [self.reduction.reduce.bits().into(), self.reduction.include_base.into()]
    }

    /// How many columns a workgroup takes. It is the same with and without quads, or else the order of a float sum,
    /// and so its bits, would differ.
    pub fn team(&self, columns: i64) -> i64 {
        let per_column = if self.constants.quads { 4 } else { 1 };
        let elements = columns as u64 * per_column;
        let per_member = if elements.is_multiple_of(4) { 4 } else { 1 };
        (elements.next_power_of_two().min(TEAM_ELEMENTS) / per_member) as i64
    }

    /// The entries that a workgroup reduces. The last tier has few, and shorter blocks spread them over more.
    pub fn stretch(&self, entries: i64, columns: i64) -> i64 {
        let is_last = self.reduction.unique || entries <= LAST_TIER_ENTRIES;
        self.workgroup_size / self.team(columns) * if is_last { self.block / 4 } else { self.block }
    }

    /// What a tier hands to the next: the number of entries, where their values start, and the bytes of both.
    pub fn carry(&self, entries: i64, columns: i64) -> Option<(i64, i64, i64)> {
        let carried = 2 * ((entries - 1) / self.stretch(entries, columns) + 1);
        let first_value = carried * ENTRY_BYTES / self.value_bytes;
        let bytes = (first_value + carried * columns) * self.value_bytes;
        (!self.reduction.unique && entries > LAST_TIER_ENTRIES).then_some((
            carried,
            first_value,
            bytes,
        ))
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
    /// If weights follow the entries: the address of the row that has the first, and the length of a row.
    pub weighted_rows: Option<[i64; 2]>,
}

impl Tier {
    /// Entries whose binding also has their values, `width` for each, from the unit `first_value` on.
    pub fn carried(entries: Entries, first_value: i64, width: i64) -> Self {
        let columns = Stage::linear(first_value, width);
        Self { entries, values: entries.binding, columns, is_first: false, weighted_rows: None }
    }
}

pub fn reduce(
    piece: Move,
    reduction: Reduction,
    weights: Option<&RowWeights>,
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    if piece.is_by_address {
        return reduce_by_address(piece, reduction, target, tasks);
    }
    let mut unsorted = || {
        let bins = target.tuning.bins.tasks(&piece, reduction, target);
        bins.or_else(|| scatter_atomic::tasks(&piece, reduction, target))
    };
    if let Some(own) = weights.is_none().then(&mut unsorted).flatten() {
        return tasks.extend(own);
    }
    let (dtype, weighted, mut wide) = (piece.source.dtype, piece.source.cast_from, piece.clone());
    let tree =
        |quads, target: &Target| Tree { weighted, ..Tree::new(dtype, quads, reduction, target) };
    if dtype.size() <= 4 && wide.widen_by(4) {
        let quads = rounds(wide, &tree(true, target), weights, target);
        // The general pipelines take one element at a time and cannot mix with quads, so all of these must exist.
        let is_usable = |task: &Task| task.pipeline().is_none_or(|key| target.may_use(key));
        if quads.iter().all(is_usable) {
            return tasks.extend(quads);
        }
    }
    tasks.extend(rounds(piece, &tree(false, target), weights, target));
}

/// If that would take several rounds or a pipeline that may not be used, each window is reduced in turn instead.
fn reduce_by_address(
    mut whole: Move,
    reduction: Reduction,
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let (dtype, limits, mut wide) = (whole.source.dtype, target.limits, whole.clone());
    let tree = Tree::new(dtype, dtype.size() <= 4 && wide.widen_by(4), reduction, target);
    if tree.cut_for_round(&wide, &limits).is_none() {
        let own = rounds(wide, &Tree { is_by_address: true, ..tree }, None, target);
        if own.iter().all(|task| task.pipeline().is_none_or(|key| target.may_use(key))) {
            return tasks.extend(own);
        }
    }
    whole.is_by_address = false;
    for piece in whole.split(|piece| piece.cut_for_destination(&limits)) {
        reduce(piece, reduction, None, target, tasks);
    }
}

fn rounds(
    mut whole: Move,
    tree: &Tree,
    weights: Option<&RowWeights>,
    target: &mut Target,
) -> Vec<Task> {
    let (limits, mut tasks) = (target.limits, Vec::new());
    let find_round = |piece: &Move| tree.cut_for_round(piece, &limits);
    if find_round(&whole).is_none() {
        let destination = target.bind_data(whole.slot, &mut whole.destination, whole.unit);
        round(whole, (tree, weights), (destination.for_writing(), false), target, &mut tasks);
        return tasks;
    }
    // Rounding to 16 bits, dividing and including the base must each happen once. So the rounds add to a
    // total and a count for every address, and a last dispatch finishes those.
    let total_bytes = tree.total_bytes();
    let max_totals = limits.max_line(total_bytes);
    for mut part in whole.split(|piece| piece.cut_for_destination_span(max_totals)) {
        let destination =
            target.bind_data(part.slot, &mut part.destination, part.unit).for_writing();
        let span = part.destination.span();
        let totals = zeroed_scratch(span.len() * total_bytes / 4, target, &mut tasks);
        part.destination.offset -= span.low;
        for piece in part.split(find_round) {
            round(piece, (tree, weights), (totals.for_writing(), true), target, &mut tasks);
        }
        tasks.push(scatter_finish::dispatch(tree, (totals, 1), destination, span, target).into());
    }
    tasks
}

/// The piece's destination must already be relative to `binding`.
fn round(
    piece: Move,
    (tree, weights): (&Tree, Option<&RowWeights>),
    (binding, into_totals): (Binding, bool),
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let rank = piece.tuple_rank();
    let Some(slot) = piece.source.slot else { return };
    let mut updates = piece.source.last().clone();
    let (read, unit) = (updates.span(), piece.source.source_bytes(piece.unit));
    let values = target.bind_data(slot, &mut updates, unit);
    let (tuples, columns) = tuples_and_columns(piece.destination, rank);
    let keys = Keys::of(tuples);
    let columns = Stage { offset: keys.base, ..columns };
    let results = TreeOutput { binding, into_totals, columns, key_stride: keys.stride };

    let (rows, columns) = tuples_and_columns(updates, rank);
    let add_entries =
        if tree.reduction.unique { scatter_keys::add } else { scatter_sorted_keys::add };
    let mut entries = add_entries(keys, rows, target, tasks);
    let weighted_rows = weights.map(|own| {
        let per_unit = if tree.constants.quads { 4 } else { 1 };
        let [first, length] = [own.first, own.width].map(|elements| elements / per_unit);
        let [low, high] = [read.low, read.high].map(|address| (address - first) / length);
        append_weights(
            &mut entries,
            own.map.clone().then(Stage::linear(low, high - low + 1)),
            target,
            tasks,
        );
        [first + low * length - values.offset as i64 / unit, length]
    });
    let mut next = Some(Tier { entries, values, columns, is_first: true, weighted_rows });
    while let Some(tier) = next {
        next = scatter_reduce::add(tree, tier, &results, target, tasks);
    }
}

/// A tier has no binding to spare, so the weights are copied behind its entries.
fn append_weights(entries: &mut Entries, weights: Map, target: &mut Target, tasks: &mut Vec<Task>) {
    let (slot, to) = (
        entries.binding.slot,
        Stage::linear(entries.count * ENTRY_BYTES / 4, weights.stages[0].size()),
    );
    let words = Span { low: 0, ..to.span() };
    target.slots.grow_scratch(slot, 4 * words.len());
    entries.binding = target.bind(slot, words, 4);
    add_move(Move::new(slot, to, weights), target, tasks);
}
