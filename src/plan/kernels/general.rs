//! The general pipelines, which a program compiles ahead so that no run has to.

use super::{PipelineKey, Target, calls, checks, convert, moves, sample, scatter};
use crate::graph::{Callee, Graph, Node, NodeKind, Reduction};
use crate::map::{Arithmetic, Formula};

/// The pipelines that can stand in for any other that `graph` may need, whatever its lengths and tensors.
pub fn general_pipelines(graph: &Graph, target: &Target) -> Vec<PipelineKey> {
    let mut pipelines = Vec::from(moves::general_pipelines(target));
    pipelines.extend(sample::general_pipelines(graph, target));
    let exceeds = |node: &Node| node.spec.storage_bytes() as i64 > target.limits.max_span(1);
    if target.options.has_addresses && graph.nodes.iter().any(exceeds) {
        pipelines.extend(pipelines_by_address(graph, target));
    }
    let is_affine = |node: &Node| {
        matches!(
            node.kind,
            NodeKind::Convert {
                formula: Formula::Elementwise { arithmetic: Arithmetic::Affine, .. },
                ..
            }
        )
    };
    let may_have_weights = graph.nodes.iter().any(is_affine);
    pipelines.extend(conversion_pipelines(graph, |_| true, target));
    for node in &graph.nodes {
        match &node.kind {
            NodeKind::Call(call) => {
                if let Callee::Own(routine) = &call.callee {
                    pipelines.extend(calls::general_pipelines(routine, target))
                }
            }
            NodeKind::Check { .. } => pipelines.extend(checks::general_pipelines(target)),
            NodeKind::Scatter { indexing, reduction, .. } => {
                let has_one_tuple = indexing.tuple_shape().iter().all(|&extent| extent <= 1);
                let reduction =
                    Reduction { unique: reduction.unique || has_one_tuple, ..*reduction };
                pipelines.extend(scatter::general_pipelines(
                    node.spec.dtype,
                    reduction,
                    may_have_weights,
                    target,
                ));
            }
            _ => {}
        }
    }
    pipelines
}

/// The general pipelines with which any gather or scatter of `graph` can take its table by address.
pub fn pipelines_by_address(graph: &Graph, target: &Target) -> Vec<PipelineKey> {
    let mut pipelines = conversion_pipelines(graph, Formula::can_take_addresses, target);
    pipelines.push(moves::general_pipelines(target)[0]);
    pipelines.into_iter().map(PipelineKey::by_address).collect()
}

/// The general pipelines of those conversions of `graph` that are `wanted`. A write that follows a length is one too.
fn conversion_pipelines(
    graph: &Graph,
    wanted: fn(Formula) -> bool,
    target: &Target,
) -> Vec<PipelineKey> {
    let is_live = graph.nodes.iter().any(|node| node.live.is_some());
    let has_masks = graph.nodes.iter().any(|node| matches!(node.kind, NodeKind::Mask(_)));
    let formulas = graph.nodes.iter().filter_map(|node| match node.kind {
        NodeKind::Convert { formula, .. } => Some(formula),
        NodeKind::Addresses(_) | NodeKind::Mask(_) => Some(Formula::CAST),
        _ => None,
    });
    let mut pipelines = Vec::new();
    for formula in formulas.chain(is_live.then_some(Formula::CAST)).filter(|&own| wanted(own)) {
        for is_live in [false, true].into_iter().take(1 + usize::from(is_live)) {
            pipelines.extend(convert::general_pipelines(formula, is_live, has_masks, target));
        }
    }
    pipelines
}
