//! What changes from one run of a program to the next.

use crate::map::{Slot, Stage};
use crate::{Batch, DType, Element, Fault, Length, Tensor, Variable};

/// The lengths, variables and tensors of one run. Whatever is not given here is as the batch declared
/// it, whatever earlier runs were given. If something is given twice, the last counts.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Arguments<'a> {
    lengths: Vec<(Length, usize)>,
    variables: Vec<(Variable, Option<DType>, &'a [u8])>,
    pub(super) tensors: Vec<(&'a Tensor, &'a Tensor)>,
}

/// All that a plan depends on. It keeps no tensor alive.
#[derive(PartialEq)]
pub(super) struct Signature {
    pub lengths: Vec<usize>,
    tensors: Vec<(u64, Stage, bool)>,
}

impl<'a> Arguments<'a> {
    /// Each length at its bound, each variable as it was declared, and the batch's own tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a length, to at most its bound.
    pub fn length(mut self, length: Length, value: usize) -> Self {
        self.lengths.push((length, value));
        self
    }

    /// Replaces all of a variable's data. It is copied before the run returns.
    pub fn variable<T: Element>(mut self, variable: Variable, data: &'a [T]) -> Self {
        self.variables.push((variable, Some(T::DTYPE), bytemuck::cast_slice(data)));
        self
    }

    /// [`variable`](Self::variable) for little-endian bytes.
    pub fn variable_bytes(mut self, variable: Variable, storage: &'a [u8]) -> Self {
        self.variables.push((variable, None, storage));
        self
    }

    /// Reads and writes `new` wherever the batch named `old`. The two have the same type, shape and
    /// layout, and `new` may alias any other tensor of the run.
    ///
    /// If `old` is a whole tensor or contiguous, the batch's views that lie inside it move along. That
    /// needs a `new` with the same strides.
    pub fn tensor(mut self, old: &'a Tensor, new: &'a Tensor) -> Self {
        self.tensors.push((old, new));
        self
    }

    pub(super) fn signature(&self, batch: &Batch) -> Result<Signature, Fault> {
        let bounds = batch.recipe.bounds();
        let mut lengths = bounds.to_vec();
        for &(Length { batch: owner, index }, length) in &self.lengths {
            if owner != batch.serial() {
                return Err(Fault::ForeignValue);
            }
            if length > bounds[index] {
                return Err(Fault::AboveBound { length, bound: bounds[index] });
            }
            lengths[index] = length;
        }
        let identity = |tensor: &Tensor| {
            let region = tensor.region(Slot::Tensor(0));
            (tensor.storage.id, region.view, region.owns_texels)
        };
        let tensors =
            self.tensors.iter().flat_map(|&(old, new)| [old, new].map(identity)).collect();
        Ok(Signature { lengths, tensors })
    }

    /// The data of each of the batch's variables.
    pub(super) fn data<'b>(&'b self, batch: &'b Batch) -> Result<Vec<&'b [u8]>, Fault> {
        let mut all: Vec<_> = batch.variables.iter().map(Vec::as_slice).collect();
        for &(Variable { value, index }, dtype, data) in &self.variables {
            if value.batch != batch.serial() {
                return Err(Fault::ForeignValue);
            }
            let spec = &batch.graph().variables[index];
            Fault::check_type("data", dtype.unwrap_or(spec.dtype), spec.dtype)?;
            spec.check_data(data)?;
            all[index] = data;
        }
        Ok(all)
    }
}
