//! What an op uses to add its nodes to a graph.

use super::length::LengthValues;
use super::{AnyOp, Extent, Graph, NodeId, NodeKind, Step};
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
}

impl Builder {
    pub fn new(batch: u64, limits: Limits) -> Self {
        let (graph, lengths) = Default::default();
        Self { graph, batch, limits, step: Step { index: 0, op: "" }, lengths }
    }

    /// Adds the nodes of one op and returns its results. A refused op adds none.
    pub fn add(&mut self, op: &dyn AnyOp, operands: &[NodeId]) -> Result<Vec<NodeId>> {
        self.step.op = op.name();
        let len = self.graph.nodes.len();
        let results = (op.lower_all(self, operands))
            .inspect_err(|_| self.graph.nodes.truncate(len))
            .map_err(|fault| fault.in_op(op.name()))?;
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
        extent.evaluate(self.batch, &self.lengths)
    }

    /// The same for an argument that may not be negative.
    pub fn count(&self, argument: &'static str, extent: Extent) -> Result<usize, Fault> {
        Fault::at_least(argument, self.extent(extent)?, 0)
    }
}
