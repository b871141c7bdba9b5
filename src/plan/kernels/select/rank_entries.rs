//! `rank_entries.comp`: a large `k` of long rows, on either side of a radix sort.

use super::Ranking;
use crate::graph::{ENTRY_BYTES, TopK};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::{self, Entries};
use glsl::rank_entries::Constants;

pub(super) fn add(ranking: &Ranking, target: &mut Target, tasks: &mut Vec<Task>) {
    let TopK { rows, length, k, dtype, .. } = ranking.of;
    let dispatch = |is_sorted, each: i64, bindings, target: &Target| {
        let mut words = ranking.parameters();
        words.push([rows * each]);
        words.divisor(each);
        target
            .dispatch(target.pipeline(Constants { is_sorted }), bindings, words, rows * each)
            .into()
    };
    let binding = target.new_scratch(rows * length * ENTRY_BYTES);
    tasks.push(dispatch(false, length, ranking.bindings(None, Some(binding)), target));
    let entries =
        Entries { binding, count: rows * length, dropped: (1 << (8 * dtype.bytes())) - 1 };
    let sorted = sort::sort_rows(entries, length, target, tasks).binding;
    tasks.push(dispatch(true, k, ranking.bindings(Some(sorted), None), target));
}

pub fn pipelines(target: &Target) -> Vec<PipelineKey> {
    sort::pipelines_with(|is_sorted| target.pipeline(Constants { is_sorted }))
}
