//! `pick_in_registers.comp`: a small `k` of many short rows, a row an invocation.

use crate::graph::TopK;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::select::{Ranking, RowPicker};
use glsl::pick_in_registers::{Constants, KEPT};

/// An invocation loops over its row.
const MAX_LENGTH: i64 = 1024;

pub const KERNEL: RowPicker = RowPicker { pipeline, dispatch };

fn pipeline(of: TopK, target: &Target) -> Option<PipelineKey> {
    (of.k <= KEPT && of.dtype.bytes() == 4).then(|| target.pipeline(Constants {}))
}

fn dispatch(ranking: &Ranking, target: &Target) -> Option<Dispatch> {
    let (TopK { rows, length, .. }, mut words) = (ranking.of, ranking.parameters());
    ((KEPT..=MAX_LENGTH).contains(&length) && length % 4 == 0 && ranking.elements.1 % 4 == 0)
        .then_some(())?;
    words.push([rows]);
    Some(target.dispatch(pipeline(ranking.of, target)?, ranking.bindings(None, None), words, rows))
}
