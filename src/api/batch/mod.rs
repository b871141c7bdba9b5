//! Collecting ops, and submitting them together. The methods that add ops are in `ops`.

mod operand;
mod staged;
mod store;
mod tensors;

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub use operand::{Operand, Value};
pub use staged::{Download, Variable};
pub(crate) use tensors::TensorTable;

use super::{Context, Kernel, Submission};
use crate::graph::{AnyOp, Builder, Extent, Graph, Length, NodeId, Op, Tape};
use crate::plan::{self, Compiled, Guarantee, Plan, PlanOptions};
use crate::types::{Error, Fault, Result, Transfers};
use crate::vulkan::{
    Block, BoundPlan, Buffers, Pipeline, Resources, Semaphores, Ticket, WorkspaceSize,
};

/// Any number of ops that run as one submission.
///
/// An op is checked when it is added, and runs only after [`submit`](Self::submit). An op that is
/// refused leaves the batch as it was. Ops take effect as if run one by one, in order.
#[must_use = "nothing runs until the batch is submitted"]
pub struct Batch {
    pub(crate) context: Context,
    pub(crate) tape: Tape,
    pub(crate) tensors: TensorTable,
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
            tape: Tape::new(Builder::new(SERIAL.fetch_add(1, Ordering::Relaxed), context.limits())),
            tensors: TensorTable::default(),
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
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let padded = batch.pad(&x, &[(0, 0), (1, 0)], 0)?;
    /// let y = batch.transpose(padded, &[1, 0])?;
    /// batch.output(y)?;
    /// assert!(batch.explain().starts_with("fused steps 0 pad, 1 transpose: moves 32 bytes"));
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn explain(&self) -> String {
        let options = PlanOptions { takes_notes: true, ..self.plan_options() };
        let plan = |graph: Cow<_>| {
            plan::plan(&graph, &self.tensors.slots().1, &options, None, None).to_string()
        };
        self.graph_to_run().map_or_else(|error| format!("refused: {error}\n"), plan)
    }

    /// Declares a length that each run of the [`Program`](crate::Program) chooses, from 0 to `bound`.
    ///
    /// Shapes are those at the bounds while the batch is built, and in a run that does not set it. See
    /// [`shorten`](Self::shorten).
    pub fn length(&mut self, bound: usize) -> Length {
        self.tape.add_length(bound)
    }

    /// The length that is the sum of `terms` in each run, such as past and new tokens. Like any length it
    /// can be [scaled](Length::scaled) or added again, but a run does not set it.
    ///
    /// A term may be negative. A run in which the sum is negative is refused. If a term is
    /// [on the device](Self::device_length), shapes are built for the greatest that the sum can be.
    ///
    /// ```
    /// # use restride::Arguments;
    /// # let gpu = restride::Context::new()?;
    /// let cache = gpu.upload(&[1, 2, 3, 4, 5, 6], [6])?;
    /// let mut batch = gpu.batch();
    /// let (past, new) = (batch.length(4), batch.length(2));
    /// let all = batch.sum_lengths([past, new])?;
    /// let y = batch.shorten(&cache, 0, all)?;
    /// let y = batch.download(y)?;
    /// let run = batch.prepare()?.run_with(&Arguments::new().length(past, 2).length(new, 1))?;
    /// assert_eq!(run.to_vec::<i32>(y)?, [1, 2, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn sum_lengths(
        &mut self,
        terms: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Result<Length> {
        self.tape.add_sum(Extent::collect(terms))
    }

    /// Compiles the pipelines that submitting the batch now would need, and runs nothing. Any thread can
    /// do this while others use the context.
    pub fn warm(&self) -> Result<()> {
        let (plan, _) = self.plan(&*self.graph_to_run()?, &self.tensors, &self.plan_options())?;
        self.context.runtime.compile(plan.pipelines())
    }

    /// Plans the batch and hands it to the device, without waiting for it.
    pub fn submit(self) -> Result<Submission> {
        self.submit_with(Semaphores::new())
    }

    /// The same, waiting on and signalling the host's timeline semaphores.
    pub fn submit_with(self, semaphores: Semaphores) -> Result<Submission> {
        let runtime = &self.context.runtime;
        runtime.check_semaphores(&semaphores)?;
        let graph = &*self.graph_to_run()?;
        if !self.tensors.missing(graph).is_empty() {
            return Err(Error::NotComputed);
        }
        self.tensors.check_images(graph, true).map_err(|fault| fault.in_op("submit"))?;
        let (plan, mut buffers) = self.plan(graph, &self.tensors, &self.plan_options())?;
        let scratch = runtime.allocate_scratch(&plan.scratch)?;
        let images = buffers.images.clone();
        let resources = Resources { images, semaphores, ..self.resources(scratch) };
        buffers.scratch = resources.scratch.iter().map(Block::location).collect();
        if self.tape.has_device_lengths() {
            // The run may write only a part of each output, and the rest must not be stale memory.
            runtime.zero(self.tensors.output_blocks())?;
        }
        let bound =
            BoundPlan { plan: &plan, buffers: &buffers, resources: &resources, values: &[] };
        let ticket = runtime.submit(bound, self.variables.iter().map(Vec::as_slice))?;
        self.tensors.outputs(graph).for_each(|output| output.mark_computed());
        Ok(self.submission(ticket, &plan, &[]))
    }

    pub(crate) fn serial(&self) -> u64 {
        self.tape.at_bounds.batch
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.tape.at_bounds.graph
    }

    /// The graph with each of the host's lengths at its bound, following those on the device.
    pub(crate) fn graph_to_run(&self) -> Result<Cow<'_, Graph>> {
        if !self.tape.has_device_lengths() {
            return Ok(Cow::Borrowed(self.graph()));
        }
        let mut graph = self.tape.graph(self.tape.bounds())?;
        graph.fit_writes();
        Ok(Cow::Owned(graph))
    }

    pub(crate) fn plan_options(&self) -> PlanOptions {
        PlanOptions {
            limits: self.context.limits(),
            tuned_for: self.context.tuned_for,
            has_float_atomics: self.context.features().float_atomics,
            has_addresses: self.context.features().device_addresses,
            transfers: self.transfers,
            fuses: self.fuses,
            merges: true,
            takes_notes: self.context.runtime.has_labels(),
            is_for_export: false,
            is_for_any_size: false,
            max_early_scratch: 4 << 20,
            takes_times: self.takes_times,
        }
    }

    pub(crate) fn plan(
        &self,
        graph: &Graph,
        table: &TensorTable,
        options: &PlanOptions,
    ) -> Result<(Plan, Buffers)> {
        self.plan_within(graph, table, options, None, None)
    }

    /// The same with only the pipelines that are `compiled`, or only the scratch of a guarantee.
    pub(crate) fn plan_within(
        &self,
        graph: &Graph,
        table: &TensorTable,
        options: &PlanOptions,
        compiled: Compiled,
        guarantee: Option<&Guarantee>,
    ) -> Result<(Plan, Buffers)> {
        let (buffers, slots) = table.slots();
        let plan = plan::plan(graph, &slots, options, compiled, guarantee);
        plan.check_copies().map_err(|fault| fault.in_op("dispatch"))?;
        let bytes = WorkspaceSize::of(&plan).largest_block();
        let limit = self.context.device().limits.max_tensor_bytes;
        Fault::check_count("bytes of downloads or variables", bytes, limit)
            .map_err(|fault| fault.in_op("submit"))?;
        Ok((plan, buffers))
    }

    pub(crate) fn resources(&self, scratch: Arc<[Block]>) -> Resources {
        let (tensors, kernels) = (self.tensors.blocks(), self.kernels[..].into());
        Resources { tensors, scratch, kernels, ..Resources::default() }
    }

    pub(crate) fn submission(&self, ticket: Ticket, plan: &Plan, lengths: &[usize]) -> Submission {
        let lengths = if plan.report.late.is_needed() { lengths.to_vec() } else { Vec::new() };
        let (context, report) = (self.context.clone(), plan.report.clone());
        Submission {
            context,
            batch: self.serial(),
            ticket,
            report,
            ignores_bad_indices: false,
            lengths,
            downloads: OnceLock::new(),
        }
    }

    /// Adds an op with a fixed number of operands, and one result.
    pub(crate) fn add<const N: usize>(&mut self, op: impl Op, xs: [Operand; N]) -> Result<Value> {
        let mut ids = [0; N];
        for (id, operand) in ids.iter_mut().zip(xs) {
            *id = self.operand(op.name(), operand)?;
        }
        Ok(Value { batch: self.serial(), id: self.tape.add(op, &ids)?[0] })
    }

    /// Adds an op with any number of operands and results.
    pub(crate) fn add_any<'a>(
        &mut self,
        op: impl AnyOp,
        operands: impl IntoIterator<Item = Operand<'a>>,
    ) -> Result<Vec<Value>> {
        let ids = operands.into_iter().map(|operand| self.operand(op.name(), operand));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        self.add_on_nodes(op, &ids)
    }

    pub(crate) fn add_on_nodes(&mut self, op: impl AnyOp, ids: &[NodeId]) -> Result<Vec<Value>> {
        let results = self.tape.add(op, ids)?;
        Ok(results.into_iter().map(|id| Value { batch: self.serial(), id }).collect())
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
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("context", &self.context).finish_non_exhaustive()
    }
}
