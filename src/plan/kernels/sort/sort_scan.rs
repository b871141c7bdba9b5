//! `sort_scan.comp`: the prefix sums of one level of counts. Each block's total goes to the next level.

use crate::plan::kernels::prelude::*;
use glsl::{
    radix::{SCAN_BLOCK, WORKGROUP_SIZE},
    sort_scan::Constants,
};

/// `level` counts words of `counts`.
pub fn dispatch(counts: Binding, level: std::ops::Range<i64>, target: &Target) -> Dispatch {
    let blocks = (level.end - level.start + SCAN_BLOCK - 1) / SCAN_BLOCK;
    let bindings = [None, Some(counts.for_writing()), None, None];
    let words = Parameters::of([level.start, level.end]);
    target.dispatch(pipeline(), bindings, words, blocks * WORKGROUP_SIZE)
}

pub fn pipeline() -> PipelineKey {
    PipelineKey::new(Constants {}, WORKGROUP_SIZE as u32)
}
