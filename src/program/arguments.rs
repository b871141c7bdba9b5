//! What changes from one run of a program to the next.

use std::borrow::Cow;
use std::sync::Arc;

use crate::batch::Slots;
use crate::map::{Slot, Stage};
use crate::plan::{Graph, Substitution};
use crate::vulkan::Block;
use crate::{Batch, DType, Element, Error, Fault, Image, Length, Result, Tensor, Variable};

/// The lengths, variables and tensors of one run. Whatever is not given here is as the batch declared
/// it, whatever earlier runs were given. If something is given twice, the last counts.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Arguments<'a> {
    lengths: Vec<(Length, usize)>,
    variables: Vec<(Variable, Option<DType>, &'a [u8])>,
    tensors: Vec<(&'a Tensor, &'a Tensor)>,
    images: Vec<(&'a Image, &'a Image)>,
    pub(super) scratch: Option<&'a Tensor>,
}

/// All that a plan depends on. It keeps no tensor alive.
#[derive(PartialEq)]
pub struct Signature {
    pub lengths: Vec<usize>,
    tensors: Vec<(u64, Stage, bool)>,
    images: Vec<[u64; 2]>,
    scratch: Option<(u64, Option<u64>, u64)>,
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

    /// Replaces a variable's data, which is copied before the run returns. If the batch only uses the
    /// variable shortened, the data may end after the last element that the run reads.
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
    /// The batch's views and borrowed tensors that lie inside `old` move along, unless they are named
    /// too. That needs an `old` that is whole or contiguous, and a `new` with the same strides.
    pub fn tensor(mut self, old: &'a Tensor, new: &'a Tensor) -> Self {
        self.tensors.push((old, new));
        self
    }

    /// Reads and writes `new` wherever the batch named `old`. The two have the same format and size.
    pub fn image(mut self, old: &'a Image, new: &'a Image) -> Self {
        self.images.push((old, new));
        self
    }

    /// Keeps the middle results in this tensor, ours or borrowed, and overwrites it.
    ///
    /// It must be contiguous, begin on a multiple of 256 bytes, allow transfers both ways, and have
    /// [`Program::scratch_bytes`](crate::Program::scratch_bytes). Any number of programs may share it.
    pub fn scratch(self, scratch: &'a Tensor) -> Self {
        Self { scratch: Some(scratch), ..self }
    }

    /// The memory of ours that the run uses and the batch does not hold.
    pub(super) fn blocks(&self) -> Vec<Arc<Block>> {
        let tensors = self.tensors.iter().map(|&(_, new)| new).chain(self.scratch);
        tensors.filter_map(|tensor| tensor.storage.memory.block().cloned()).collect()
    }

    /// What the batch is in this run.
    pub(crate) fn graph<'b>(&self, batch: &'b Batch) -> Result<(Graph, Cow<'b, Slots>)> {
        self.graph_at(batch, &self.signature(batch).map_err(in_run)?.lengths)
    }

    pub(super) fn graph_at<'b>(
        &self,
        batch: &'b Batch,
        lengths: &[usize],
    ) -> Result<(Graph, Cow<'b, Slots>)> {
        let (mut graph, mut slots) = (batch.recipe.graph(lengths)?, Cow::Borrowed(&batch.slots));
        if !self.tensors.is_empty() {
            self.substitute_tensors(batch, &mut graph, slots.to_mut()).map_err(in_run)?;
        }
        if !self.images.is_empty() {
            self.substitute_images(batch, slots.to_mut()).map_err(in_run)?;
        }
        graph.fit_writes();
        Ok((graph, slots))
    }

    fn substitute_tensors(
        &self,
        batch: &Batch,
        graph: &mut Graph,
        slots: &mut Slots,
    ) -> Result<(), Fault> {
        let mut substitutions = Vec::new();
        for &(old, new) in &self.tensors {
            batch.check_own(new.context())?;
            Fault::check_type("new", new.dtype(), old.dtype())?;
            Fault::check_shape("new", new.shape(), old.shape())?;
            if new.layout() != old.layout() {
                return Err(Fault::WrongLayout {
                    argument: "new",
                    layout: new.layout(),
                    expected: old.layout(),
                });
            }
            let old = batch.slots.find(old).ok_or(Fault::UnusedTensor)?;
            substitutions.push(Substitution { old, new: slots.region(new, false) });
        }
        graph.substitute(&substitutions).map(|()| slots.demote_outputs_read_early(graph))
    }

    fn substitute_images(&self, batch: &Batch, slots: &mut Slots) -> Result<(), Fault> {
        for &(old, new) in &self.images {
            batch.check_own(&new.context)?;
            new.check_alike(old)?;
            let at = batch.slots.images.iter().position(|&image| image == old.host);
            slots.images[at.ok_or(Fault::UnusedTensor)?] = new.host;
        }
        Ok(())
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
        let images = self.images.iter().map(|(old, new)| [old.id, new.id]).collect();
        let scratch =
            self.scratch.map(|it| (it.storage.id, it.contiguous_offset(), it.spec.storage_bytes()));
        Ok(Signature { lengths, tensors, images, scratch })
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
            if data.len() as u64 > spec.storage_bytes() {
                spec.check_data(data)?;
            }
            all[index] = data;
        }
        Ok(all)
    }
}

pub fn in_run(fault: Fault) -> Error {
    fault.in_op("run")
}
