//! What a batch has been asked to do, as data: nodes in program order.
//!
//! An [`Op`] adds nodes through a [`Builder`]. A [`Tape`] keeps the ops, and builds the graph again for
//! other lengths, or as one that *follows* them: its shapes are those at the bounds, and each node says what part is live.

mod builder;
mod call;
mod evaluator;
mod expr;
mod following;
mod image;
mod length;
mod live_box;
mod node;
mod routine;
mod substitute;
mod tape;

pub use builder::Builder;
pub use call::{Callee, KernelCall, KernelOperand, LiveCall, Passing};
pub use evaluator::{Evaluator, Instruction, Register};
pub use expr::{Expr, Operator, Unknown};
pub use following::{Followed, cannot_follow, checked};
pub use image::{ImageCopy, ImageLayout, ImageUse, ImageWay, subresource_of};
pub use length::{Extent, Length, LengthId};
pub use live_box::{Compact, LiveBox};
pub use node::{Masking, Node, NodeId, NodeKind, Reduction, Spread, Step};
pub use routine::{
    ENTRY_BYTES, Grouping, LengthLoad, Positions, Ragged, Resolution, ResolvedAxis, Routine, Scan,
    TopK,
};
pub use substitute::Substitution;
pub use tape::{AnyOp, Op, Tape};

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
    pub followed: Followed,
}

impl Graph {
    pub fn push(&mut self, spec: Spec, kind: NodeKind) -> NodeId {
        self.nodes.push(Node {
            spec,
            kind,
            result_of: None,
            varies: false,
            shortened_axis: None,
            possible_border: None,
            live: None,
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
            NodeKind::Call(dispatch) => (None, &dispatch.bindings[..]),
            _ => (None, &[][..]),
        };
        let written = bindings.iter().filter_map(|operand| match &self.nodes[operand.id].kind {
            NodeKind::Input(view) if operand.writes => Some(view),
            _ => None,
        });
        to.into_iter().chain(written)
    }

    /// The views that are read or written and their nodes, leaving out those that only unused nodes read.
    pub fn used_views(&self) -> Vec<(&View, &Node)> {
        let (mut is_needed, mut views) = (vec![false; self.nodes.len()], Vec::new());
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if (is_needed[id] || node.kind.must_run(|id| is_needed[id])) && !node.spec.is_empty() {
                node.kind.operands().for_each(|operand| is_needed[operand] = true);
                if let NodeKind::Input(view) | NodeKind::Store { to: view, .. } = &node.kind {
                    views.push((view, node));
                }
            }
        }
        views
    }

    /// How many of each variable's leading bytes are read, as far as the host can know.
    pub fn variable_bytes(&self) -> Vec<Expr> {
        let mut bytes = vec![Expr::default(); self.variables.len()];
        for (view, node) in if bytes.is_empty() { Vec::new() } else { self.used_views() } {
            let Slot::Variable(at) = view.slot else { continue };
            let end = match node.live.as_ref().filter(|live| !live.iter().any(Expr::is_on_device)) {
                _ if view.is_whole_packed => (self.variables[at].storage_bytes() as i64).into(),
                None => ((view.stage.span().high + 1) * view.dtype.bytes()).into(),
                Some(live) => {
                    let reaches = live.iter().zip(&view.stage.axes);
                    let last = reaches.fold(Expr::default(), |last, (extent, axis)| {
                        last + (extent - 1) * axis.stride.linear
                    });
                    (last + 1) * Expr::product(live).min(1) * view.dtype.bytes()
                }
            };
            bytes[at] = bytes[at].max(end);
        }
        bytes
    }

    /// Whether the graph has staging memory, the transfer of an image, a caller's kernel or a length on the device, which cannot be exported.
    pub fn needs_runtime(&self) -> bool {
        let needs = |node: &Node| match &node.kind {
            NodeKind::Call(call) => {
                matches!(call.callee, Callee::User(_) | Callee::Own(Routine::LoadLengths(_)))
            }
            kind => matches!(kind, NodeKind::Upload { .. } | NodeKind::ImageCopy(_)),
        };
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
