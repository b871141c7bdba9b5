//! `group_entries.comp`: groups many keys, on either side of a radix sort.

use super::Grouped;
use crate::graph::{ENTRY_BYTES, Grouping};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::{self, Entries};
use glsl::group_entries::Constants;

pub(super) fn add(grouped: &Grouped, target: &mut Target, tasks: &mut Vec<Task>) {
    let Grouping { count, groups, .. } = grouped.of;
    let dispatch = |is_sorted, bindings, invocations, target: &Target| {
        target
            .dispatch(
                target.pipeline(Constants { is_sorted }),
                bindings,
                grouped.parameters(),
                invocations,
            )
            .into()
    };
    let binding = target.new_scratch(count * ENTRY_BYTES);
    tasks.push(dispatch(
        false,
        [None, Some(binding.for_writing()), Some(grouped.keys.0), None],
        count,
        target,
    ));
    let sorted =
        sort::sort(Entries { binding, count, dropped: groups.max(1) }, target, tasks).binding;
    let bindings = [Some(sorted), Some(grouped.order.0), None, Some(grouped.offsets.0)];
    tasks.push(dispatch(true, bindings, count.max(groups + 1), target));
}

pub fn pipelines(target: &Target) -> Vec<PipelineKey> {
    sort::pipelines_with(|is_sorted| target.pipeline(Constants { is_sorted }))
}
