//! The kernels of `bounds: error`.

pub mod check_indices;
pub mod check_table;

use super::prelude::*;
use crate::plan::split::IndexCheck;

/// A check of at most this many tuples may share a dispatch.
const SMALL_TUPLES: i64 = 1024;

pub(super) fn task(check: Box<IndexCheck>, target: &Target) -> Task {
    let is_small = check.tuples.size() <= SMALL_TUPLES;
    if is_small { Task::SmallCheck(check) } else { check_indices::dispatch(*check, target).into() }
}

pub(super) fn general_pipelines(target: &Target) -> [PipelineKey; 2] {
    [check_indices::pipeline(Form::GENERAL, target), check_table::pipeline()]
}
