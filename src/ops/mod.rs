//! The ops. Each file has an op's method on `Batch`, and the pure function that checks its
//! arguments and lowers it to nodes of the graph.

mod axes;
mod bitcast;
mod broadcast;
mod cast;
mod concat;
mod depth_to_space;
mod dispatch;
mod full;
mod gather;
mod gather_elements;
mod gather_nd;
mod image;
mod indexed;
mod length;
mod pack;
mod pad;
mod recipe;
mod reshape;
mod reverse;
mod roll;
mod scatter_nd;
mod slice;
mod slice_at;
mod split;
mod strided_slice;
mod tile;
mod transpose;
mod update_slice;
mod windows;

pub use depth_to_space::{BlockOptions, BlockOrder};
pub use dispatch::Call;
pub use indexed::{Bounds, GatherOptions, Reduce, ScatterOptions};
pub use length::{Extent, Length};
pub use pad::PadMode;
pub use recipe::{Label, Lower, Recipe};
pub use windows::Slide;

use crate::map::Stage;
use crate::plan::{Graph, Id, Kind, Step};
use crate::spec::Spec;
use crate::{DType, Fault, Layout, Limits, MAX_RANK, Result};

/// A graph that ops are being added to.
#[derive(Clone)]
pub struct Builder {
    pub graph: Graph,
    /// The serial of the batch, and the value of each of its lengths.
    pub batch: u64,
    lengths: Vec<usize>,
    limits: Limits,
    /// The op being added.
    step: Step,
}

impl Builder {
    pub fn new(batch: u64, limits: Limits) -> Self {
        Self {
            graph: Graph::default(),
            batch,
            lengths: Vec::new(),
            limits,
            step: Step { index: 0, op: "" },
        }
    }

    /// Adds the nodes of one op, or none of them. `lower` returns those that are its results.
    fn step(
        &mut self,
        op: &'static str,
        lower: impl FnOnce(&mut Self) -> Result<Vec<Id>, Fault>,
    ) -> Result<Vec<Id>> {
        self.step.op = op;
        let len = self.graph.nodes.len();
        let results = lower(self)
            .inspect_err(|_| self.graph.nodes.truncate(len))
            .map_err(|fault| fault.in_op(op))?;
        results.iter().for_each(|&id| self.graph.nodes[id].result_of = Some(self.step));
        self.step.index += 1;
        Ok(results)
    }

    pub fn spec(&self, id: Id) -> &Spec {
        self.graph.spec(id)
    }

    /// The spec of an operand that is an op's data, rather than its indices or updates.
    fn data(&self, id: Id) -> Result<&Spec, Fault> {
        Fault::check_rank(self.spec(id).rank(), MAX_RANK).map(|()| self.spec(id))
    }

    fn push(&mut self, spec: Spec, kind: Kind) -> Result<Id, Fault> {
        spec.check_size(self.limits.max_tensor_bytes)?;
        Ok(self.graph.push(spec, kind))
    }

    /// A node that has no value, but does the work of the op being added.
    fn effect(&mut self, kind: Kind) -> Result<(), Fault> {
        let id = self.graph.push(Spec::new(DType::U8, Vec::new(), Layout::Dense)?, kind);
        self.graph.nodes[id].result_of = Some(self.step);
        Ok(())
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
        spec.check_size(self.limits.max_tensor_bytes)?;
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
