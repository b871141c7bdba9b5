//! `sort_short_rows.comp`: a large `k` of rows that fit shared memory.

use super::Ranking;
use crate::graph::TopK;
use crate::plan::kernels::prelude::*;
use glsl::{bitonic::MAX_PAIRS, sort_short_rows::Constants};

pub fn suits(of: TopK) -> bool {
    of.length <= MAX_PAIRS
}

pub(super) fn dispatch(ranking: &Ranking, target: &Target) -> Dispatch {
    let (TopK { rows, length, .. }, mut words) = (ranking.of, ranking.parameters());
    let (log_run, pipeline) = ((length as u64).next_power_of_two().ilog2(), pipeline(target));
    words.push([rows, log_run.into()]);
    let workgroups = (rows as u64).div_ceil(MAX_PAIRS as u64 >> log_run) as i64;
    target.dispatch(
        pipeline,
        ranking.bindings(None, None),
        words,
        workgroups * pipeline.workgroup_size(),
    )
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.sorting_pipeline(Constants {})
}
