//! `pick_few.comp`: a small `k`, in passes that each keep `k` of every tile.

use super::Ranking;
use crate::graph::{ENTRY_BYTES, TopK};
use crate::plan::kernels::prelude::*;
use glsl::pick_few::{Constants, LISTED_EACH, MIN_TEAM, WORKGROUP_SIZE};

/// What a thread takes of a short row, and the most that it takes of a long one.
const ELEMENTS_EACH: (i64, i64) = (16, 64);

pub fn suits(of: TopK) -> bool {
    of.k <= WORKGROUP_SIZE
}

/// The threads of a team and the length of its tile. With twice `k` threads, little more than `k` entries remain.
fn tile(k: i64, candidates: i64) -> (i64, i64) {
    let team = ((2 * k).max(candidates / ELEMENTS_EACH.0) as u64).next_power_of_two() as i64;
    let team = team.clamp(MIN_TEAM, WORKGROUP_SIZE);
    // At worst, all entries of `k - 1` threads remain, and one more.
    (team, team * ((team * LISTED_EACH - 1) / (k - 1).max(1)).min(ELEMENTS_EACH.1))
}

pub(super) fn add(ranking: &Ranking, target: &mut Target, tasks: &mut Vec<Task>) {
    let TopK { rows, length: mut candidates, k, .. } = ranking.of;
    let mut entries = None;
    loop {
        let (team, length) = tile(k, candidates);
        let tiles = div_ceil(candidates, length);
        let picked = (tiles > 1).then(|| target.new_scratch(rows * tiles * k * ENTRY_BYTES));
        let mut words = ranking.parameters();
        words.push([rows * tiles, team.ilog2().into(), length, candidates]);
        words.divisor(tiles);
        let (pipeline, bindings) =
            (pipeline(entries.is_some(), picked.is_some()), ranking.bindings(entries, picked));
        tasks.push(target.dispatch(pipeline, bindings, words, rows * tiles * team).into());
        if picked.is_none() {
            return;
        }
        (entries, candidates) = (picked, tiles * k);
    }
}

/// Each pass keeps under a seventh, so all together keep less than twice what the first does.
pub fn max_scratch(TopK { rows, length, k, .. }: TopK) -> i64 {
    let longest = tile(k, i64::from(i32::MAX)).1;
    if length <= longest { 0 } else { 2 * rows * (length / longest + 1) * k * ENTRY_BYTES }
}

fn pipeline(reads_entries: bool, writes_entries: bool) -> PipelineKey {
    PipelineKey::new(Constants { reads_entries, writes_entries }, WORKGROUP_SIZE as u32)
}

pub fn pipelines(of: TopK) -> Vec<PipelineKey> {
    let all = [(false, false), (false, true), (true, false), (true, true)];
    all.into_iter()
        .take(if max_scratch(of) == 0 { 1 } else { 4 })
        .map(|(reads, writes)| pipeline(reads, writes))
        .collect()
}
