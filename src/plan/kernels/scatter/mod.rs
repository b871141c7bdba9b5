//! The kernels of a scatter that is more than a move.

mod bins;
mod max_scratch;
mod reduce;
mod scatter_atomic;
mod scatter_atomic_float;
pub mod scatter_bins;
mod scatter_claim;
mod scatter_finish;
mod scatter_keys;
mod scatter_reduce;
mod scatter_sorted_keys;
mod scatter_winners;
mod updates;

pub use bins::BinsKernel;
pub use max_scratch::max_scratch;
pub use reduce::reduce;
use reduce::{Tier, Tree};

use super::prelude::*;
use super::{moves, sort};
use crate::graph::Reduction;
use crate::map::Slot;
use crate::plan::split::Deduplication;
use crate::types::{DType, Reduce};

/// For the stage that looks up index tuples.
pub const TUPLE_FORMS: &[Form] =
    &[Form::new(2, PAIRS).with_lookup(1), Form::new(2, PAIRS).with_lookup(2)];
/// For the stages that locate the rows or the columns of the updates.
pub const UPDATE_FORMS: &[Form] = &[Form::new(2, PAIRS)];

/// A table with a word for each key beats sorting while it has at most this many words for each entry.
const TABLE_WORDS_PER_ENTRY: i64 = 16;
/// Up to this many, one workgroup sorts faster than a table is cleared and filled.
const MAX_SORTED_TUPLES: i64 = 128;

/// Finds the last tuple of each key, through a table of claims or else by sorting.
pub fn deduplicate(
    Deduplication { keys, positions, winners, claims }: Deduplication,
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let (count, words) = (keys.stage.size(), keys.dropped);
    let max_words = (count * TABLE_WORDS_PER_ENTRY).min(target.limits.binding_bytes / 4);
    let has_table = count > MAX_SORTED_TUPLES && words <= max_words;
    let claims = claims.or_else(|| has_table.then(|| target.slots.new_scratch(4 * words)));
    let claims = claims.map(|slot| zero(slot, words, target, tasks));
    let add_entries = if claims.is_some() { scatter_keys::add } else { scatter_sorted_keys::add };
    let entries = add_entries(keys, positions, target, tasks);
    tasks.extend(claims.map(|claims| scatter_claim::dispatch(entries, claims, target).into()));
    let winners = target.bind(winners, Span { low: 0, high: entries.count - 1 }, 4);
    tasks.push(scatter_winners::dispatch(entries, claims, winners, target).into());
}

/// The pipelines, apart from those of moves, with which a scatter of any size can be done.
pub fn general_pipelines(
    dtype: DType,
    reduction: Reduction,
    may_have_weights: bool,
    target: &Target,
) -> Vec<PipelineKey> {
    let (sorts, replaces) = (!reduction.unique, reduction.reduce == Reduce::Replace);
    let mut pipelines = Vec::new();
    if sorts || !replaces {
        pipelines.push((scatter_keys::KERNEL)(scatter_keys::GENERAL, target));
    }
    if sorts {
        pipelines.push((scatter_sorted_keys::KERNEL)(scatter_keys::GENERAL, target));
        pipelines.extend(sort::pipelines());
    }
    if !replaces {
        let tree = Tree::new(dtype, false, reduction, target);
        for flags in [[false, false], [false, true], [true, false], [true, true]] {
            pipelines.push(scatter_reduce::pipeline(&tree, flags, Form::GENERAL, target));
        }
        for weighted in [DType::F32, DType::F16, DType::BF16]
            .into_iter()
            .filter(|_| may_have_weights && dtype.is_float())
        {
            let tree = Tree { weighted: Some(weighted), ..tree };
            pipelines.extend([false, true].map(|totals| {
                scatter_reduce::pipeline(&tree, [true, totals], Form::GENERAL, target)
            }));
        }
        pipelines.extend(target.tuning.bins.general_pipeline(dtype, reduction, target));
        pipelines.extend(scatter_atomic::general_pipelines(dtype, reduction, target));
        pipelines.push(scatter_finish::pipeline(&tree, target));
    } else if sorts {
        pipelines.push(scatter_claim::pipeline(target));
        pipelines.extend([false, true].map(|sorted| scatter_winners::pipeline(sorted, target)));
    }
    pipelines
}

fn zeroed_scratch(words: i64, target: &mut Target, tasks: &mut Vec<Task>) -> Binding {
    zero(target.slots.new_scratch(4 * words), words, target, tasks)
}

fn zero(slot: Slot, words: i64, target: &mut Target, tasks: &mut Vec<Task>) -> Binding {
    let binding = target.bind(slot, Span { low: 0, high: words - 1 }, 4);
    let all = Stage::linear(0, words);
    add_move(Move::new(binding.slot, all, Map::constant(DType::U32, words, 0)), target, tasks);
    binding
}

fn add_move(mut whole: Move, target: &Target, tasks: &mut Vec<Task>) {
    whole.widen();
    for piece in whole.split(|piece| piece.cut_for_move(&target.limits)) {
        moves::add(Box::new(piece), target, tasks);
    }
}
