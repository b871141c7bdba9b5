//! Collecting ops, and submitting them together. The ops themselves are in `ops`.

mod operand;
mod slots;
mod staged;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use operand::{Operand, Value};
pub(crate) use slots::Slots;
pub use staged::{Download, Variable};

use crate::map::Region;
use crate::ops::{Builder, Label, Lower, Recipe};
use crate::plan::{Graph, Id, Kind, Plan, Settings};
use crate::vulkan::{Block, Bound, Buffers, Needs, Pipeline, Resources, Ticket};
use crate::{Context, Error, Fault, Kernel, Length, Result, Submission, Tensor, Transfers};

/// Any number of ops that run as one submission.
///
/// An op is checked when it is added, and runs only after [`submit`](Self::submit). An op that is
/// refused leaves the batch as it was. Ops take effect as if run one by one, in order.
#[must_use = "nothing runs until the batch is submitted"]
pub struct Batch {
    pub(crate) context: Context,
    pub(crate) recipe: Recipe,
    pub(crate) slots: Slots,
    /// The data that each variable was declared with.
    pub(crate) variables: Vec<Vec<u8>>,
    kernels: Vec<Arc<Pipeline>>,
    transfers: Transfers,
    fuses: bool,
    takes_times: bool,
}

impl Batch {
    pub(crate) fn new(context: Context) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self {
            recipe: Recipe::new(Builder::new(
                SERIAL.fetch_add(1, Ordering::Relaxed),
                context.limits(),
            )),
            slots: Slots::default(),
            variables: Vec::new(),
            kernels: Vec::new(),
            transfers: Transfers::default(),
            fuses: true,
            takes_times: false,
            context,
        }
    }

    /// Chooses between Vulkan's transfer commands and shaders. The results are the same.
    pub fn set_transfers(&mut self, transfers: Transfers) {
        self.transfers = transfers;
    }

    /// Switches fusion on, as it is by default, or off. Without it, every op's result goes to memory.
    /// The results are the same.
    pub fn set_fusion(&mut self, fuses: bool) {
        self.fuses = fuses;
    }

    /// Switches on timestamps, for [`Submission::timings`]. Each pass over memory then runs alone, so
    /// that the batch is slower. Gives [`Error::Unsupported`] on a device without them.
    pub fn set_timestamps(&mut self, takes_times: bool) -> Result<()> {
        if takes_times && self.context.runtime.clock().is_none() {
            return Err(Error::Unsupported { what: "timestamps" });
        }
        self.takes_times = takes_times;
        Ok(())
    }

    /// Says what submitting the batch now would do: which ops fuse, the bytes that they move, each
    /// command with its kernel and the ranges that it binds, and the barriers. The text is for people,
    /// and may change between releases. Steps and buffers are numbered in the order of their first use.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let padded = batch.pad(&x, &[(0, 0), (1, 0)], 0)?;
    /// let y = batch.transpose(padded, &[1, 0])?;
    /// batch.output(y)?;
    /// assert!(batch.explain().starts_with("fused steps 0 pad, 1 transpose: moves 32 bytes"));
    /// # Ok(()) }
    /// ```
    pub fn explain(&self) -> String {
        let settings = Settings { takes_notes: true, ..self.settings() };
        Plan::new(self.graph(), &self.slots.places().1, settings).to_string()
    }

    /// A new tensor that will hold `x`, and shares memory with no other. Until this batch is
    /// submitted, only this batch can use it.
    pub fn output<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Tensor> {
        let value = self.operand("output", x.into())?;
        let tensor = Tensor::allocate(&self.context, self.graph().spec(value).clone())?;
        let to = self.slots.region(&tensor, true);
        self.add_write("output", value, to).map(|()| tensor)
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
        self.add_write("write", value, to)
    }

    /// Declares a length that each run of the [`Program`](crate::Program) chooses, from 0 to `bound`.
    ///
    /// Shapes are those at the bounds while the batch is built, and in a run that does not set it. See
    /// [`shorten`](Self::shorten).
    pub fn length(&mut self, bound: usize) -> Length {
        Length { batch: self.serial(), index: self.recipe.add_length(bound) }
    }

    /// Compiles the pipelines that submitting the batch now would need, and runs nothing. Any thread can
    /// do this while others use the context.
    pub fn warm(&self) -> Result<()> {
        let (plan, _) = self.plan(self.graph(), &self.slots, self.settings())?;
        self.context.runtime.compile(plan.dispatches().map(|dispatch| &dispatch.kernel))
    }

    /// Plans the batch and hands it to the device, without waiting for it.
    pub fn submit(self) -> Result<Submission> {
        let runtime = &self.context.runtime;
        if !self.slots.missing(self.graph()).is_empty() {
            return Err(Error::NotComputed);
        }
        let (plan, mut buffers) = self.plan(self.graph(), &self.slots, self.settings())?;
        let resources = self.resources(runtime.allocate_scratch(&plan.scratch)?);
        buffers.scratch = resources.scratch.iter().map(Block::location).collect();
        let bound = Bound { plan: &plan, buffers: &buffers, resources: &resources };
        let ticket = runtime.submit(bound, self.variables.iter().map(Vec::as_slice))?;
        self.slots.outputs(self.graph()).for_each(|output| output.mark_computed());
        Ok(self.submission(ticket, &plan))
    }

    pub(crate) fn serial(&self) -> u64 {
        self.recipe.at_bounds.batch
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.recipe.at_bounds.graph
    }

    pub(crate) fn settings(&self) -> Settings<'static> {
        Settings {
            limits: self.context.limits(),
            tuning: self.context.tuning.with_transfers(self.transfers),
            fuses: self.fuses,
            merges: true,
            takes_notes: self.context.runtime.has_labels(),
            binds_whole_buffers: false,
            most_early_scratch: 4 << 20,
            takes_times: self.takes_times,
            compiled: None,
        }
    }

    pub(crate) fn plan(
        &self,
        graph: &Graph,
        slots: &Slots,
        settings: Settings,
    ) -> Result<(Plan, Buffers)> {
        let (buffers, places) = slots.places();
        let mut plan = Plan::new(graph, &places, settings);
        plan.chain_image_layouts(|image| slots.images[image].identity());
        let (bytes, limit) =
            (Needs::of(&plan).largest_block(), self.context.device().limits.max_tensor_bytes);
        Fault::check_count("bytes of downloads or variables", bytes, limit)
            .map_err(|fault| fault.in_op("submit"))?;
        Ok((plan, buffers))
    }

    pub(crate) fn resources(&self, scratch: Arc<[Block]>) -> Resources {
        Resources {
            tensors: self.slots.blocks(),
            substitutes: Vec::new(),
            scratch,
            kernels: self.kernels[..].into(),
        }
    }

    pub(crate) fn submission(&self, ticket: Ticket, plan: &Plan) -> Submission {
        Submission {
            context: self.context.clone(),
            batch: self.serial(),
            ticket,
            report: plan.report.clone(),
        }
    }

    /// Adds one op with any number of operands and results.
    pub(crate) fn variadic_op<'a>(
        &mut self,
        op: &'static str,
        operands: impl IntoIterator<Item = Operand<'a>>,
        lower: impl Lower,
    ) -> Result<Vec<Value>> {
        let ids = operands
            .into_iter()
            .map(|operand| self.operand(op, operand))
            .collect::<Result<Vec<_>>>()?;
        let results = self.recipe.add(Label::Step(op), &ids, lower)?;
        Ok(results.into_iter().map(|id| Value { batch: self.serial(), id }).collect())
    }

    /// Adds one op with a fixed number of operands. A program calls `lower` again for other lengths.
    pub(crate) fn op<const N: usize>(
        &mut self,
        op: &'static str,
        operands: [Operand; N],
        lower: impl Fn(&mut Builder, [Id; N]) -> Result<Id, Fault> + Send + Sync + 'static,
    ) -> Result<Value> {
        let mut ids = [0; N];
        for (id, operand) in ids.iter_mut().zip(operands) {
            *id = self.operand(op, operand)?;
        }
        let results =
            self.recipe.add(Label::Step(op), &ids, move |builder: &mut Builder, ids: &[Id]| {
                Ok(vec![lower(builder, std::array::from_fn(|at| ids[at]))?])
            })?;
        Ok(Value { batch: self.serial(), id: results[0] })
    }

    pub(crate) fn kernel_number(&mut self, kernel: &Kernel) -> Result<usize, Fault> {
        self.check_own(&kernel.context)?;
        let known = self.kernels.iter().position(|other| Arc::ptr_eq(other, &kernel.pipeline));
        Ok(known.unwrap_or_else(|| {
            self.kernels.push(kernel.pipeline.clone());
            self.kernels.len() - 1
        }))
    }

    pub(crate) fn check_own(&self, context: &Context) -> Result<(), Fault> {
        if context.is(&self.context) { Ok(()) } else { Err(Fault::ForeignTensor) }
    }

    fn destination(&mut self, value: Id, destination: &Tensor) -> Result<Region, Fault> {
        let spec = self.graph().spec(value);
        Fault::check_type("destination", destination.dtype(), spec.dtype)?;
        Fault::check_shape("destination", destination.shape(), &spec.shape)?;
        self.check_own(destination.context())?;
        let to = self.slots.region(destination, false);
        to.check_writable().map(|()| to)
    }

    fn add_write(&mut self, op: &'static str, value: Id, to: Region) -> Result<()> {
        let write = move |builder: &mut Builder, value: &[Id]| {
            let (value, spec) = (value[0], builder.spec(value[0]).clone());
            // One axis can grow as a length shrinks, through a reshape that infers it.
            if spec.shape.iter().zip(to.view.extents()).any(|(&length, room)| length as i64 > room)
            {
                let shape = to.view.extents().map(|extent| extent as usize).collect();
                return Err(Fault::WrongShape {
                    argument: "destination",
                    shape,
                    expected: spec.shape,
                });
            }
            builder.graph.push(spec, Kind::Write { value, to: to.clone() });
            Ok(Vec::new())
        };
        self.recipe.add(Label::Access(op), &[value], write).map(drop)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("context", &self.context).finish_non_exhaustive()
    }
}
