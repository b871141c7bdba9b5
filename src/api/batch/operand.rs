//! What ops take and give.

use crate::api::{Batch, Tensor};
use crate::graph::NodeId;
use crate::types::{DType, Fault, Layout, Result, Spec};

/// The result of an op, for use by later ops of the same [`Batch`]. It need never exist in memory:
/// [`Batch::output`] and [`Batch::write`] put it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub(crate) batch: u64,
    pub(super) id: NodeId,
}

/// What an op takes: a `&Tensor`, a [`Value`] or a [`Variable`](crate::Variable).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operand<'a> {
    /// What the tensor holds at this point of the batch.
    Tensor(&'a Tensor),
    /// An earlier result.
    Value(Value),
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<Value> for Operand<'_> {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl Batch {
    /// The logical shape of a tensor or value.
    pub fn shape<'a>(&'a self, x: impl Into<Operand<'a>>) -> Result<&'a [usize]> {
        Ok(&self.spec("shape", x.into())?.shape)
    }

    /// The element type of a tensor or value.
    pub fn dtype<'a>(&'a self, x: impl Into<Operand<'a>>) -> Result<DType> {
        Ok(self.spec("dtype", x.into())?.dtype)
    }

    /// The layout of a tensor or value.
    pub fn layout<'a>(&'a self, x: impl Into<Operand<'a>>) -> Result<Layout> {
        Ok(self.spec("layout", x.into())?.layout)
    }

    fn spec<'a>(&'a self, op: &'static str, x: Operand<'a>) -> Result<&'a Spec> {
        match x {
            Operand::Tensor(tensor) => Ok(&tensor.spec),
            Operand::Value(own) if own.batch == self.serial() => Ok(self.graph().spec(own.id)),
            Operand::Value(_) => Err(Fault::ForeignValue.in_op(op)),
        }
    }

    pub(crate) fn operand(&mut self, op: &'static str, operand: Operand) -> Result<NodeId> {
        match operand {
            Operand::Value(value) if value.batch == self.serial() => Ok(value.id),
            Operand::Value(_) => Err(Fault::ForeignValue.in_op(op)),
            Operand::Tensor(tensor) => {
                self.check_own(tensor.context()).map_err(|fault| fault.in_op(op))?;
                Ok(self.tape.add_input(tensor.spec.clone(), self.tensors.view(tensor, false)))
            }
        }
    }
}
