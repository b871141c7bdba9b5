//! `group_few.comp`: groups a few keys in one dispatch.

use super::Grouped;
use crate::graph::Grouping;
use crate::plan::kernels::prelude::*;
use glsl::group_few::{Constants, POSITION_BITS};

/// With no keys, there is nothing to fit beside a position.
pub fn suits(Grouping { count, groups, .. }: Grouping) -> bool {
    count == 0 || (count <= 1 << POSITION_BITS && groups < 1 << (32 - POSITION_BITS))
}

pub(super) fn dispatch(grouped: &Grouped, target: &Target) -> Dispatch {
    let (pipeline, workgroups) = (pipeline(target), 1 + (grouped.of.groups >> POSITION_BITS));
    let bindings = [None, Some(grouped.order.0), Some(grouped.keys.0), Some(grouped.offsets.0)];
    target.dispatch(
        pipeline,
        bindings,
        grouped.parameters(),
        workgroups * pipeline.workgroup_size(),
    )
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.sorting_pipeline(Constants {})
}
