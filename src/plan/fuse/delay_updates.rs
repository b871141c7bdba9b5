//! Moves each scatter and `update_slice` to just before its first use.
//!
//! Such an update can work in place only if nothing else touches the destination between the update and the
//! write that stores it. Say a caller updates the key cache, updates the value cache, and only then writes
//! both back: each update moves down to its own write, and so neither copies its cache.

use crate::graph::{Graph, NodeId, NodeKind};

/// The reordered graph, or `None` if no update has to move.
pub fn delay_updates(graph: &Graph) -> Option<Graph> {
    use NodeKind::{Assemble, Scatter};
    let is_update = |id: NodeId| {
        matches!(graph.nodes[id].kind, Scatter { .. } | Assemble { base: Some(_), .. })
    };
    if !(0..graph.nodes.len()).any(is_update) {
        return None;
    }
    let (mut order, mut positions) = (Vec::new(), vec![None; graph.nodes.len()]);
    // Updates that nothing uses come last.
    let (updates, others): (Vec<_>, Vec<_>) = (0..graph.nodes.len()).partition(|&id| is_update(id));
    for id in others.into_iter().chain(updates) {
        let mut pending = vec![(id, false)];
        while let Some((id, has_operands)) = pending.pop() {
            if has_operands {
                positions[id] = Some(order.len());
                order.push(id);
            } else if positions[id].is_none() {
                pending.push((id, true));
                pending
                    .extend(graph.nodes[id].kind.operands().rev().map(|operand| (operand, false)));
            }
        }
    }
    if order.is_sorted() {
        return None;
    }
    let renumbered = |id: NodeId| {
        let mut node = graph.nodes[id].clone();
        node.kind.renumber(|operand| positions[operand].unwrap_or(operand));
        node
    };
    let (variables, downloads, images) =
        (graph.variables.clone(), graph.downloads.clone(), graph.images.clone());
    Some(Graph {
        nodes: order.into_iter().map(renumbered).collect(),
        variables,
        downloads,
        images,
        ..Graph::default()
    })
}
