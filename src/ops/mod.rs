//! The ops. Each file has an op's method on `Batch`, and the pure function that checks its
//! arguments and lowers it to nodes of the graph.

mod full;
mod gather_nd;
mod indexed;
mod pack;
mod pad;
mod reshape;
mod scatter_nd;
mod slice;

pub use indexed::{Bounds, GatherOptions, Reduce, ScatterOptions};

use crate::map::Stage;
use crate::plan::{Graph, Id, Kind};
use crate::spec::Spec;
use crate::{Fault, MAX_RANK, Result};

/// A graph that ops are being added to.
pub struct Builder {
    pub graph: Graph,
    max_tensor_bytes: u64,
    /// The op being added, and how many came before it.
    op: &'static str,
    step: usize,
}

impl Builder {
    pub fn new(max_tensor_bytes: u64) -> Self {
        Self { graph: Graph::default(), max_tensor_bytes, op: "", step: 0 }
    }

    /// Adds the nodes of one op, or none of them.
    pub fn step<T>(
        &mut self,
        op: &'static str,
        lower: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T> {
        self.op = op;
        let len = self.graph.nodes.len();
        let result = lower(self).inspect_err(|_| self.graph.nodes.truncate(len));
        self.step += usize::from(result.is_ok());
        result.map_err(|fault| fault.in_op(op))
    }

    pub fn spec(&self, id: Id) -> &Spec {
        self.graph.spec(id)
    }

    /// The spec of an operand that is an op's data, rather than its indices or updates.
    fn data(&self, id: Id) -> Result<&Spec, Fault> {
        Fault::check_rank(self.spec(id).rank(), MAX_RANK).map(|()| self.spec(id))
    }

    fn push(&mut self, spec: Spec, kind: Kind) -> Result<Id, Fault> {
        spec.check_size(self.max_tensor_bytes)?;
        Ok(self.graph.push(spec, kind))
    }

    /// A result of `shape` that only rearranges `x`. `arrange` turns the dense view of `x` into the
    /// result's, and is not called if the result is empty.
    fn rearrange(
        &mut self,
        x: Id,
        shape: Vec<usize>,
        arrange: impl FnOnce(&mut Stage),
    ) -> Result<Id, Fault> {
        let spec = self.data(x)?.with_shape(shape)?;
        spec.check_size(self.max_tensor_bytes)?;
        let mut stage = Stage::dense(&self.spec(x).shape);
        if !spec.is_empty() {
            arrange(&mut stage);
        }
        Ok(self.graph.push(spec, Kind::Move { x, stage: Some(stage) }))
    }
}

/// Lengths that were computed too widely to overflow, as a shape.
fn narrow_shape(lengths: Vec<u128>) -> Result<Vec<usize>, Fault> {
    let shape = lengths.iter().map(|&length| length.try_into().ok()).collect::<Option<_>>();
    shape.ok_or(Fault::ShapeOverflows { shape: lengths })
}
