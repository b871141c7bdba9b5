//! What changes from one run of a program to the next.

use std::borrow::Cow;
use std::sync::Arc;

use crate::api::batch::TensorTable;
use crate::api::{Batch, Image, Tensor, Variable};
use crate::graph::{Graph, Length, LengthId, Substitution};
use crate::map::{Slot, Stage};
use crate::types::{DType, Element, Error, Fault, Result, TexelFormat};
use crate::vulkan::{Block, Semaphores};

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
    pub(crate) semaphores: Semaphores,
}

/// All that a run's plan depends on, by which a cached one is found. It keeps no tensor alive.
#[derive(PartialEq)]
pub struct PlanKey {
    /// `None` for a plan that follows the lengths.
    pub lengths: Option<Vec<usize>>,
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

    /// Reads and writes `new` wherever the batch named `old`. The two have the same format, and `new` the usage by
    /// which the batch reaches `old`. They also have the same size, unless each of the batch's rectangles of `old`
    /// [follows a length](crate::ImageOptions::rectangle_varying).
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

    /// Waits on and signals the host's timeline semaphores. That is for [`Program::run_with`](crate::Program::run_with),
    /// and costs no planning or recording.
    pub fn semaphores(self, semaphores: Semaphores) -> Self {
        Self { semaphores, ..self }
    }

    /// The memory of ours that the run uses and the batch does not hold.
    pub(super) fn blocks(&self) -> Vec<Arc<Block>> {
        let tensors = self.tensors.iter().map(|&(_, new)| new).chain(self.scratch);
        tensors.filter_map(|tensor| tensor.storage.memory.block().cloned()).collect()
    }

    /// The batch's graph and tensors with these arguments applied.
    pub(crate) fn graph<'b>(&self, batch: &'b Batch) -> Result<(Graph, Cow<'b, TensorTable>)> {
        self.graph_at(batch, Some(&self.lengths(batch).map_err(in_run)?))
    }

    /// With no `lengths`, the graph follows them.
    pub(super) fn graph_at<'b>(
        &self,
        batch: &'b Batch,
        lengths: Option<&[usize]>,
    ) -> Result<(Graph, Cow<'b, TensorTable>)> {
        let graph =
            lengths.map_or_else(|| batch.tape.follow(None), |lengths| batch.tape.graph(lengths));
        let (mut graph, mut table) = (graph?, Cow::Borrowed(&batch.tensors));
        if !self.tensors.is_empty() {
            self.substitute_tensors(batch, &mut graph, table.to_mut()).map_err(in_run)?;
        }
        if !self.images.is_empty() {
            self.substitute_images(batch, &mut graph, table.to_mut()).map_err(in_run)?;
        }
        graph.fit_writes();
        Ok((graph, table))
    }

    fn substitute_tensors(
        &self,
        batch: &Batch,
        graph: &mut Graph,
        table: &mut TensorTable,
    ) -> Result<(), Fault> {
        let mut substitutions = Vec::new();
        for &(old, new) in &self.tensors {
            batch.check_own(new.context())?;
            Fault::check_type("new", new.dtype(), old.dtype())?;
            Fault::check_shape("new", new.shape(), old.shape())?;
            Fault::check_layout("new", new.layout(), old.layout())?;
            let old = batch.tensors.find(old).ok_or(Fault::UnusedTensor)?;
            substitutions.push(Substitution { old, new: table.view(new, false) });
        }
        graph.substitute(&substitutions).map(|()| table.demote_outputs_read_early(graph))
    }

    fn substitute_images(
        &self,
        batch: &Batch,
        graph: &mut Graph,
        table: &mut TensorTable,
    ) -> Result<(), Fault> {
        for &(Image { lent: old, .. }, Image { lent: new, context, .. }) in &self.images {
            batch.check_own(context)?;
            let at = batch.tensors.images.iter().position(|image| image.is(old));
            let mut uses = graph.images.iter().filter(|own| Some(own.rectangle.image) == at);
            let has_size = new.host.size == old.host.size || uses.all(|own| own.varies);
            // Only a shader sees whether a format is sRGB.
            let [texel, old_texel] = [new, old].map(|own| own.format.texel);
            let is_copied = graph
                .images
                .iter()
                .all(|own| Some(own.rectangle.image) != at || own.way.is_transfer());
            let texel = TexelFormat {
                is_srgb: if is_copied { old_texel.is_srgb } else { texel.is_srgb },
                ..texel
            };
            if !has_size || (texel, new.format.aspect()) != (old_texel, old.format.aspect()) {
                return Err(Fault::OtherImage);
            }
            table.images[at.ok_or(Fault::UnusedTensor)?] = new.clone();
        }
        graph
            .images
            .iter_mut()
            .for_each(|own| own.subresource = table.subresource(own.rectangle.image));
        Ok(())
    }

    pub(super) fn lengths(&self, batch: &Batch) -> Result<Vec<usize>, Fault> {
        let bounds = batch.tape.bounds();
        let mut lengths = bounds.to_vec();
        for &(Length { batch: owner, id }, length) in &self.lengths {
            if owner != batch.serial() {
                return Err(Fault::ForeignValue);
            }
            let index = match id {
                LengthId::Chosen(index) => index,
                LengthId::Sum(_) => return Err(Fault::LengthIsSum),
                LengthId::OnDevice(_) => return Err(Fault::LengthIsOnDevice),
            };
            if length > bounds[index] {
                return Err(Fault::AboveBound { length, bound: bounds[index] });
            }
            lengths[index] = length;
        }
        Ok(lengths)
    }

    pub(super) fn key(&self, lengths: Option<Vec<usize>>) -> PlanKey {
        let identity = |tensor: &Tensor| {
            let view = tensor.view(Slot::Tensor(0));
            (tensor.storage.id, view.stage, view.is_whole_packed)
        };
        let tensors =
            self.tensors.iter().flat_map(|&(old, new)| [old, new].map(identity)).collect();
        let images = self.images.iter().map(|(old, new)| [old.id, new.id]).collect();
        let scratch = self
            .scratch
            .map(|own| (own.storage.id, own.contiguous_offset(), own.spec.storage_bytes()));
        PlanKey { lengths, tensors, images, scratch }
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
