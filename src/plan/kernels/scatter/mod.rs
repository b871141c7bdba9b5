//! The kernels of a scatter that is more than a move. Each begins by turning its tuples into entries.

mod max_scratch;
mod reduce;
mod scatter_claim;
mod scatter_finish;
mod scatter_keys;
mod scatter_reduce;
mod scatter_winners;

pub use max_scratch::max_scratch;
pub use reduce::{ReduceWithoutSorting, Tier, Tree, reduce};

use super::prelude::*;
use super::{moves, sort};
use crate::graph::Reduction;
use crate::map::Slot;
use crate::plan::split::Keys;
use crate::types::{DType, Reduce};

/// For the stage that looks up index tuples.
pub const TUPLE_FORMS: &[Form] =
    &[Form::new(2, PAIRS).with_lookup(1), Form::new(2, PAIRS).with_lookup(2)];
/// For the stages that locate the rows or the columns of the updates.
pub const UPDATE_FORMS: &[Form] = &[Form::new(2, PAIRS)];

/// A table with a word for each key beats sorting while it has at most this many words for each entry.
const TABLE_WORDS_PER_ENTRY: i64 = 16;

/// Finds the last tuple of each key, through a table of claims or else by sorting.
pub fn deduplicate(
    keys: Keys,
    positions: Stage,
    winners: Slot,
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let mut entries = scatter_keys::add(keys, positions, target, tasks);
    let max_words = (entries.count * TABLE_WORDS_PER_ENTRY).min(target.limits.binding_bytes / 4);
    let has_table = entries.count > sort::FEW_ENTRIES && entries.dropped <= max_words;
    let claims = has_table.then(|| zeroed_scratch(entries.dropped, target, tasks));
    match claims {
        Some(claims) => tasks.push(scatter_claim::dispatch(entries, claims, target).into()),
        None => entries = sort::sort(entries, target, tasks),
    }
    let winners = target.bind(winners, Span { low: 0, high: entries.count - 1 }, 4);
    tasks.push(scatter_winners::dispatch(entries, claims, winners, target).into());
}

/// The pipelines, apart from those of moves, with which a scatter of any size can be done.
pub fn general_pipelines(dtype: DType, reduction: Reduction, target: &Target) -> Vec<PipelineKey> {
    let (sorts, replaces) = (!reduction.unique, reduction.reduce == Reduce::Replace);
    let mut pipelines = Vec::new();
    if sorts || !replaces {
        pipelines.push(scatter_keys::pipeline([Form::GENERAL; 2], target));
    }
    if sorts {
        pipelines.extend(sort::pipelines(target));
    }
    if !replaces {
        let tree = Tree::new(dtype, false, reduction, target);
        for flags in [[false, false], [false, true], [true, false], [true, true]] {
            pipelines.push(scatter_reduce::pipeline(&tree, flags, Form::GENERAL, target));
        }
        pipelines.extend(target.tuning.bins.as_ref().map(|bins| (bins.general_pipeline)(&tree)));
        pipelines.push(scatter_finish::pipeline(&tree, target));
    } else if sorts {
        pipelines.push(scatter_claim::pipeline(target));
        pipelines.extend([false, true].map(|sorted| scatter_winners::pipeline(sorted, target)));
    }
    pipelines
}

fn zeroed_scratch(words: i64, target: &mut Target, tasks: &mut Vec<Task>) -> Binding {
    let binding = target.new_scratch(4 * words);
    let all = Stage::linear(0, words);
    let mut zeros = Move::new(binding.slot, all, Map::constant(DType::U32, words, 0));
    zeros.widen();
    for piece in zeros.split(|piece| piece.cut_for_move(&target.limits)) {
        moves::add(Box::new(piece), target, tasks);
    }
    binding
}
