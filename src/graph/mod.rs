//! What a batch has been asked to do, as data: nodes in program order.
//!
//! An [`Op`] adds nodes through a [`Builder`]. A [`Tape`] keeps the ops, and builds the graph again for
//! other lengths.

mod builder;
mod image;
mod length;
mod node;
mod substitute;
mod tape;
mod user_kernel;

pub use builder::Builder;
pub use image::{ImageCopy, ImageLayout, ImageUse, ImageWay, subresource_of};
pub use length::{Extent, Length, LengthId};
pub use node::{Node, NodeId, NodeKind, Reduction, Spread, Step};
pub use substitute::Substitution;
pub use tape::{AnyOp, Op, Tape};
pub use user_kernel::{KernelOperand, Passing, UserDispatch};

use crate::map::{Slot, View};
use crate::types::Spec;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The tensor in each [`Slot::Variable`].
    pub variables: Vec<Spec>,
    /// The tensor in each of the first [`Slot::Readback`]s.
    pub downloads: Vec<Spec>,
    /// In program order.
    pub images: Vec<ImageUse>,
}

impl Graph {
    pub fn push(&mut self, spec: Spec, kind: NodeKind) -> NodeId {
        self.nodes.push(Node {
            spec,
            kind,
            result_of: None,
            varies: false,
            shortened_axis: None,
            is_pad: false,
            is_roll: false,
        });
        self.nodes.len() - 1
    }

    /// Narrows each write to the leading part of its destination that the value fills.
    pub fn fit_writes(&mut self) {
        for Node { spec, kind, .. } in &mut self.nodes {
            if let NodeKind::Store { to, .. } = kind
                && !to.stage.extents().eq(spec.shape.iter().map(|&length| length as i64))
            {
                *to = to.window(&vec![0; spec.rank()], &spec.shape);
            }
        }
    }

    /// The views of tensors or downloads that a node writes.
    pub fn destinations(&self, id: NodeId) -> impl Iterator<Item = &View> {
        let (to, bindings) = match &self.nodes[id].kind {
            NodeKind::Store { to, .. } => (Some(to), &[][..]),
            NodeKind::UserDispatch(dispatch) => (None, &dispatch.bindings[..]),
            _ => (None, &[][..]),
        };
        let written = bindings.iter().filter_map(|operand| match &self.nodes[operand.id].kind {
            NodeKind::Input(view) if operand.writes => Some(view),
            _ => None,
        });
        to.into_iter().chain(written)
    }

    /// The views that are read or written, leaving out those that only unused nodes read.
    pub fn used_views(&self) -> Vec<&View> {
        let (mut is_needed, mut views) = (vec![false; self.nodes.len()], Vec::new());
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if (is_needed[id] || node.kind.has_effect()) && !node.spec.is_empty() {
                node.kind.operands().for_each(|operand| is_needed[operand] = true);
                if let NodeKind::Input(view) | NodeKind::Store { to: view, .. } = &node.kind {
                    views.push(view);
                }
            }
        }
        views
    }

    /// How many of each variable's leading bytes are read.
    pub fn variable_bytes(&self) -> Vec<usize> {
        let mut bytes = vec![0; self.variables.len()];
        for view in if bytes.is_empty() { Vec::new() } else { self.used_views() } {
            if let Slot::Variable(at) = view.slot {
                let end = (view.stage.span().high + 1) as usize * view.dtype.size();
                let whole = || self.variables[at].storage_bytes() as usize;
                bytes[at] = if view.is_whole_packed { whole() } else { bytes[at].max(end) };
            }
        }
        bytes
    }

    /// Whether the graph has staging memory, the transfer of an image or a caller's kernel, which cannot be exported.
    pub fn needs_runtime(&self) -> bool {
        use NodeKind::{ImageCopy, Upload, UserDispatch};
        let needs =
            |node: &Node| matches!(node.kind, Upload { .. } | UserDispatch(_) | ImageCopy(_));
        !self.downloads.is_empty() || self.nodes.iter().any(needs)
    }

    /// Whether it has an image or a resize.
    pub fn samples(&self) -> bool {
        !self.images.is_empty()
            || self.nodes.iter().any(|node| matches!(node.kind, NodeKind::Resize { .. }))
    }

    pub fn spec(&self, id: NodeId) -> &Spec {
        &self.nodes[id].spec
    }
}
