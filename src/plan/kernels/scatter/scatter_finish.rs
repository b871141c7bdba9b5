//! `scatter_finish.comp`: ends a reduction that has left totals, in bins or from several rounds.

use super::Tree;
use crate::plan::kernels::prelude::*;
use glsl::scatter_finish::Constants;

/// The fewest addresses of a workgroup: their totals fill two sectors.
const MIN_TEAM: i64 = 8;

/// `span` has the addresses in `to` that each of the `copies` of the totals stands for.
pub fn dispatch(
    tree: &Tree,
    (totals, copies): (Binding, i64),
    to: Binding,
    span: Span,
    target: &Target,
) -> Dispatch {
    let sharers = (1 << copies.ilog2()).min(tree.workgroup_size / MIN_TEAM);
    let team = tree.workgroup_size / sharers;
    let workgroups = div_ceil(span.len(), team);
    let mut words = Parameters::of([workgroups, span.len(), copies]);
    words.divisor(team);
    words.push([sharers, span.low]);
    words.push(tree.rule());
    let bindings = [Some(totals), Some(to), None, None];
    target.dispatch(pipeline(tree, target), bindings, words, workgroups * tree.workgroup_size)
}

pub fn pipeline(tree: &Tree, target: &Target) -> PipelineKey {
    target.pipeline(Constants { reduced: tree.constants })
}
