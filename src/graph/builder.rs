//! What an op uses to add its nodes to a graph.

use super::following::Following;
use super::length::LengthValues;
use super::{AnyOp, Callee, Extent, Graph, Node, NodeId, NodeKind, Step};
use crate::map::Stage;
use crate::types::{DType, Fault, Layout, Limits, MAX_RANK, Result, Spec};

#[derive(Clone)]
pub struct Builder {
    pub graph: Graph,
    /// The serial of the batch.
    pub batch: u64,
    pub limits: Limits,
    /// The op being added.
    pub step: Step,
    pub(super) lengths: LengthValues,
    /// For [`Tape::widest`](super::Tape::widest), the least values. `lengths` then has the greatest.
    pub(super) least_lengths: Option<LengthValues>,
    /// Set for [`Tape::follow`](super::Tape::follow).
    pub(super) following: Option<Following>,
}

impl Builder {
    pub fn new(batch: u64, limits: Limits) -> Self {
        let (graph, lengths, least_lengths, following) = Default::default();
        Self {
            graph,
            batch,
            limits,
            step: Step { index: 0, op: "" },
            lengths,
            least_lengths,
            following,
        }
    }

    /// Adds the nodes of one op and returns its results. A refused op adds none.
    pub fn add(&mut self, op: &dyn AnyOp, operands: &[NodeId]) -> Result<Vec<NodeId>> {
        self.step.op = op.name();
        let len = self.graph.nodes.len();
        let follows = self.following.as_ref().is_some_and(|own| {
            operands.iter().any(|&id| self.is_live(id))
                || op.extents().iter().any(|&extent| own.symbols.of(extent).fixed().is_none())
        });
        let results =
            if follows { op.follow_all(self, operands) } else { op.lower_all(self, operands) };
        let results = results
            .inspect_err(|_| self.graph.nodes.truncate(len))
            .map_err(|fault| fault.in_op(op.name()))?;
        let nodes = &mut self.graph.nodes;
        if op.extents().iter().any(Extent::varies) || operands.iter().any(|&id| nodes[id].varies) {
            // The result of a caller's kernel has only the shape that it was given.
            let is_callers = |node: &Node| matches!(&node.kind, NodeKind::Call(call) if !matches!(call.callee, Callee::Own(_)));
            let has_given_shapes = nodes[len..].iter().any(is_callers);
            let follows = |node: &&mut Node| {
                !(has_given_shapes && matches!(node.kind, NodeKind::Uninitialised))
            };
            nodes[len..].iter_mut().filter(follows).for_each(|node| node.varies = true);
        }
        if op.is_step() {
            results.iter().for_each(|&id| self.graph.nodes[id].result_of = Some(self.step));
            self.step.index += 1;
        }
        Ok(results)
    }

    pub fn spec(&self, id: NodeId) -> &Spec {
        self.graph.spec(id)
    }

    /// The spec of an op's data. Unlike indices and updates, that may have only [`MAX_RANK`] axes.
    pub fn data(&self, id: NodeId) -> Result<&Spec, Fault> {
        Fault::check_rank(self.spec(id).rank(), MAX_RANK).map(|()| self.spec(id))
    }

    /// Adds a node, if one allocation could hold its value.
    pub fn push(&mut self, spec: Spec, kind: NodeKind) -> Result<NodeId, Fault> {
        spec.check_size(self.limits.max_tensor_bytes)?;
        Ok(self.graph.push(spec, kind))
    }

    /// Adds the elements of `x`, in their order, with another shape or layout. That needs no stage.
    pub fn in_order(&mut self, x: NodeId, spec: Spec) -> Result<NodeId, Fault> {
        self.push(spec, NodeKind::Rearrange { x, stage: None })
    }

    /// Adds a node that has no value, but does the work of the op being added.
    pub fn push_effect(&mut self, kind: NodeKind) -> Result<(), Fault> {
        let id = self.graph.push(Spec::new(DType::U8, Vec::new(), Layout::Dense)?, kind);
        self.graph.nodes[id].result_of = Some(self.step);
        Ok(())
    }

    /// Adds a result of `shape` that only rearranges `x`. `arrange` is given the stage that reads `x` in
    /// order, and edits it to read the result's elements. It is not called if the result is empty.
    pub fn rearrange(
        &mut self,
        x: NodeId,
        shape: Vec<usize>,
        arrange: impl FnOnce(&mut Stage),
    ) -> Result<NodeId, Fault> {
        let spec = self.data(x)?.with_shape(shape)?;
        spec.check_size(self.limits.max_tensor_bytes)?;
        let mut stage = Stage::dense(&self.spec(x).shape);
        if !spec.is_empty() {
            arrange(&mut stage);
        }
        Ok(self.graph.push(spec, NodeKind::Rearrange { x, stage: Some(stage) }))
    }

    /// The value of an extent at this graph's lengths.
    pub fn extent(&self, extent: Extent) -> Result<i64, Fault> {
        let least = self.least_lengths.as_ref().filter(|_| extent.falls());
        extent.evaluate(self.batch, least.unwrap_or(&self.lengths))
    }

    /// The same for an argument that may not be negative.
    pub fn count(&self, argument: &'static str, extent: Extent) -> Result<usize, Fault> {
        Fault::at_least(argument, self.extent(extent)?, 0)
    }

    /// The same for one that a shader takes as a word.
    pub fn word(&self, argument: &'static str, extent: Extent, limit: u32) -> Result<u32, Fault> {
        let count = self.count(argument, extent)?;
        Fault::check_count(argument, count as u64, limit.into()).map(|()| count as u32)
    }

    /// Whether each axis must be as long as it can be at any length, rather than as at one.
    pub fn is_widest(&self) -> bool {
        self.least_lengths.is_some()
    }
}
