//! `scatter_finish.comp`: ends a reduction of several rounds, an invocation for each running total.

use super::Tree;
use crate::plan::kernels::prelude::*;
use glsl::scatter_finish::Constants;

/// `span` has the addresses in `to` that the totals stand for.
pub fn dispatch(
    tree: &Tree,
    totals: Binding,
    to: Binding,
    span: Span,
    target: &Target,
) -> Dispatch {
    let mut words = Parameters::of([span.len(), span.low]);
    words.push(tree.rule());
    let bindings = [Some(totals), Some(to), None, None];
    target.dispatch(pipeline(tree, target), bindings, words, span.len())
}

pub fn pipeline(tree: &Tree, target: &Target) -> PipelineKey {
    target.pipeline(Constants { reduced: tree.constants })
}
