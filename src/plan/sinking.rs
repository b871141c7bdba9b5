//! Delays each update of a base until its first use.
//!
//! An update works in place only if nothing touches its destination between it and its write. That
//! holds once it stands right before the write, whatever the caller did in between.

use super::{Graph, Id, Kind};

impl Graph {
    /// The same graph in that order, unless it is in it already.
    pub fn sunk(&self) -> Option<Self> {
        let waits = |id: Id| {
            matches!(
                self.nodes[id].kind,
                Kind::Scatter { .. } | Kind::Assemble { base: Some(_), .. }
            )
        };
        if !(0..self.nodes.len()).any(waits) {
            return None;
        }
        let (mut order, mut positions) = (Vec::new(), vec![None; self.nodes.len()]);
        // Updates that nothing uses come last.
        let (waiting, others): (Vec<_>, Vec<_>) = (0..self.nodes.len()).partition(|&id| waits(id));
        for id in others.into_iter().chain(waiting) {
            let mut pending = vec![(id, false)];
            while let Some((id, has_operands)) = pending.pop() {
                if has_operands {
                    positions[id] = Some(order.len());
                    order.push(id);
                } else if positions[id].is_none() {
                    pending.push((id, true));
                    pending.extend(
                        self.nodes[id].kind.operands().rev().map(|operand| (operand, false)),
                    );
                }
            }
        }
        if order.is_sorted() {
            return None;
        }
        let renumbered = |id: Id| {
            let mut node = self.nodes[id].clone();
            node.kind.renumber(|operand| positions[operand].unwrap_or(operand));
            node
        };
        let (variables, downloads) = (self.variables.clone(), self.downloads.clone());
        Some(Self { nodes: order.into_iter().map(renumbered).collect(), variables, downloads })
    }
}
