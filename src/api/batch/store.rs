//! Putting values into tensors.

use super::{Batch, Operand};
use crate::api::Tensor;
use crate::graph::{AnyOp, Builder, NodeId, NodeKind};
use crate::map::View;
use crate::types::{Fault, Result};

impl Batch {
    /// A new tensor that will hold `x`, and shares memory with no other. Until this batch is
    /// submitted, only this batch can use it.
    pub fn output<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Tensor> {
        let value = self.operand("output", x.into())?;
        let tensor = Tensor::allocate(&self.context, self.graph().spec(value).clone())?;
        let to = self.tensors.view(&tensor, true);
        self.tape.add(Store { name: "output", to }, &[value]).map(|_| tensor)
    }

    /// Writes `x` into an existing tensor or view of the same type and shape, in either layout.
    ///
    /// Earlier ops see the destination's old contents and later ones the new. If the two overlap,
    /// `x` is read before anything is written. A scatter or `update_slice` whose base is the
    /// destination works in place, without copying it.
    ///
    /// Each of the destination's strides must step over all that the smaller ones reach, so that no
    /// element is written twice.
    pub fn write<'a>(&mut self, x: impl Into<Operand<'a>>, destination: &Tensor) -> Result<()> {
        let value = self.operand("write", x.into())?;
        let to = self.destination(value, destination).map_err(|fault| fault.in_op("write"))?;
        self.tape.add(Store { name: "write", to }, &[value]).map(drop)
    }

    fn destination(&mut self, value: NodeId, destination: &Tensor) -> Result<View, Fault> {
        let spec = self.graph().spec(value);
        Fault::check_type("destination", destination.dtype(), spec.dtype)?;
        Fault::check_shape("destination", destination.shape(), &spec.shape)?;
        self.check_own(destination.context())?;
        let to = self.tensors.view(destination, false);
        to.check_writable().map(|()| to)
    }
}

/// Puts a value into a tensor.
struct Store {
    name: &'static str,
    to: View,
}

impl AnyOp for Store {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_step(&self) -> bool {
        false
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (value, spec) = (operands[0], builder.spec(operands[0]).clone());
        let room = || self.to.stage.extents().map(|extent| extent as usize);
        // The shape fitted at the bounds, but a reshape with -1 can lengthen an axis as a length shrinks.
        if spec.shape.iter().zip(room()).any(|(&length, room)| length > room) {
            Fault::check_shape("destination", &room().collect::<Vec<_>>(), &spec.shape)?;
        }
        builder.graph.push(spec, NodeKind::Store { value, to: self.to.clone() });
        Ok(Vec::new())
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        self.lower_all(builder, operands)
    }
}
