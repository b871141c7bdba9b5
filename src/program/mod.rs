//! A batch that is prepared once and run many times.

mod arguments;
mod plans;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use arguments::Arguments;

use crate::batch::Slots;
use crate::plan::{Graph, Plan, Settings, general_kernels};
use crate::vk::BufferUsageFlags;
use crate::vulkan::{self, Bound, Buffers, Needs, Replays, Resources, Ticket};
use crate::{Batch, Context, Fault, Result, Stats, Submission, Tensor};
use arguments::in_run;
use plans::{Planned, Plans};

/// A batch that has been planned, compiled and given its memory. See [`Batch::prepare`].
///
/// Any number of runs may be in flight, from any threads. They take effect in the order that they were
/// started, as batches do. The program keeps its tensors alive.
pub struct Program {
    batch: Batch,
    /// All that every run holds, apart from its scratch and its substitutes.
    resources: Resources,
    stats: Stats,
    state: Mutex<State>,
}

struct State {
    plans: Plans,
    replays: Replays,
}

impl Batch {
    /// Turns the batch into a program, without running it. This compiles its pipelines and allocates
    /// its scratch, which may take a while, and can be done on any thread.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3], [3])?;
    /// let mut batch = gpu.batch();
    /// let rolled = batch.roll(&x, &[1], &[0])?;
    /// batch.write(rolled, &x)?;
    /// let program = batch.prepare()?;
    /// let (_first, _second) = (program.run()?, program.run()?);
    /// assert_eq!(x.to_vec::<i32>()?, [2, 3, 1]);
    /// # Ok(()) }
    /// ```
    pub fn prepare(self) -> Result<Program> {
        Program::new(self, Plans::new(true))
    }

    /// The same, but the program allocates no scratch. Each run that needs some must be given it with
    /// [`Arguments::scratch`].
    pub fn prepare_without_scratch(self) -> Result<Program> {
        Program::new(self, Plans::new(false))
    }
}

/// Lengths that between them call for the kernels and the memory that nearly any others do: all
/// together from their bounds down to 1, and each alone just below its bound and below half of it.
/// A value that is cut along an inner axis is no longer contiguous, so the bounds are not the worst case.
fn samples(bounds: &[usize]) -> Vec<Vec<usize>> {
    let shorter = |bound: usize, halvings: u32, less: usize| {
        (bound >> halvings).saturating_sub(less).max(1).min(bound)
    };
    let mut samples = Vec::new();
    for (halvings, less) in (0..usize::BITS).flat_map(|halvings| [(halvings, 0), (halvings, 1)]) {
        samples.push(bounds.iter().map(|&bound| shorter(bound, halvings, less)).collect());
    }
    for (at, halvings) in (0..bounds.len()).flat_map(|at| [(at, 0), (at, 1)]) {
        samples
            .push([&bounds[..at], &[shorter(bounds[at], halvings, 1)], &bounds[at + 1..]].concat());
    }
    samples.retain(|lengths: &Vec<_>| lengths != bounds);
    samples.sort();
    samples.dedup();
    samples
}

impl Program {
    fn new(batch: Batch, plans: Plans) -> Result<Self> {
        let (resources, state) =
            (batch.resources(Arc::default()), State { plans, replays: Replays::default() });
        let mut program =
            Self { batch, resources, stats: Stats::default(), state: Mutex::new(state) };
        let batch = &program.batch;
        if program.never_compiles() {
            batch.context.runtime.compile(&general_kernels(batch.graph(), batch.settings()))?;
        }
        let mut all = vec![batch.plan(batch.graph(), &batch.slots, batch.settings())?.0];
        for lengths in samples(batch.recipe.bounds()) {
            // Some lengths may not suit the ops. A run that asks for those is refused.
            if let Ok((graph, slots)) = Arguments::new().graph_at(batch, &lengths) {
                all.push(batch.plan(&graph, &slots, batch.settings())?.0);
            }
        }
        program.provide_for(&all)?;
        if !batch.recipe.bounds().is_empty() {
            // A short run fills only a part of each.
            batch.context.runtime.zero(batch.slots.output_blocks())?;
        }
        program.stats = all[0].report.stats;
        program.plan_ahead(&Arguments::new())?;
        Ok(program)
    }

    /// The context that the program belongs to.
    pub fn context(&self) -> &Context {
        &self.batch.context
    }

    /// Runs the batch as it was declared, without waiting for it.
    pub fn run(&self) -> Result<Submission> {
        self.run_with(&Arguments::new())
    }

    /// Runs the batch with other lengths, variables or tensors, without waiting for it.
    ///
    /// A run with the lengths and tensors of the last one submits a command buffer that is already
    /// recorded. One like a recent run may be recorded again, and any other is planned first. A run
    /// that is refused changes nothing.
    pub fn run_with(&self, arguments: &Arguments) -> Result<Submission> {
        self.start(arguments, |replays, key, bound, data| {
            replays.submit(&self.context().runtime, key, bound, data)
        })
    }

    /// Compiles the fastest kernels for runs like this one, and makes room for them, except in what
    /// runs in flight are using. Other threads can run the program meanwhile.
    ///
    /// [`Batch::prepare`] has done so for the batch's own tensors at many lengths. A program with
    /// lengths, or on a host's device, never compiles in a run: where it lacks the fastest kernel, it
    /// uses a general one.
    pub fn warm(&self, arguments: &Arguments) -> Result<()> {
        let (graph, slots) = arguments.graph(&self.batch)?;
        self.provide_for(&[self.batch.plan(&graph, &slots, self.batch.settings())?.0])?;
        self.plan_ahead(arguments)?;
        self.reserve_runs(0)
    }

    /// Makes now all that `count` runs in flight need. Otherwise a run makes its own command buffer,
    /// descriptors and staging memory when it finds all others in use.
    pub fn reserve_runs(&self, count: usize) -> Result<()> {
        self.state().replays.reserve(&self.context().runtime, &self.resources, count)
    }

    /// Gives up the command buffers, descriptors and staging memory of runs that have finished. They are
    /// otherwise kept for as many runs as were ever in flight.
    pub fn release_memory(&self) -> Result<()> {
        self.state().replays.release(&self.context().runtime)
    }

    /// The device memory that the program needs for its middle results. All runs share it.
    pub fn scratch_bytes(&self) -> u64 {
        self.state().plans.scratch_bytes()
    }

    /// What [`run`](Self::run) costs. Each [`Submission`] has its own figures.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Says what a run with these arguments would do, as [`Batch::explain`] does.
    pub fn explain(&self, arguments: &Arguments) -> Result<String> {
        let (graph, slots) = arguments.graph(&self.batch)?;
        let settings = Settings { takes_notes: true, ..self.batch.settings() };
        Ok(self.plan(&graph, &slots, settings, &self.state().plans)?.0.to_string())
    }

    /// Starts a run by `launch`, which is given the key of the plan and the data of the variables.
    pub(crate) fn start(
        &self,
        arguments: &Arguments,
        launch: impl FnOnce(&mut Replays, u64, Bound, &[&[u8]]) -> Result<Ticket>,
    ) -> Result<Submission> {
        let mut data = arguments.data(&self.batch).map_err(in_run)?;
        self.with_plan(arguments, |replays, planned, bound| {
            planned.check_inputs()?;
            planned.trim(&mut data, &self.batch.graph().variables).map_err(in_run)?;
            let ticket = launch(replays, planned.key, bound, &data)?;
            planned.mark_outputs();
            Ok(self.batch.submission(ticket, bound.plan))
        })
    }

    /// Finds or makes the plan of a run.
    pub(crate) fn with_plan<T>(
        &self,
        arguments: &Arguments,
        work: impl FnOnce(&mut Replays, &Planned, Bound) -> Result<T>,
    ) -> Result<T> {
        let signature = arguments.signature(&self.batch).map_err(in_run)?;
        let State { plans, replays } = &mut *self.state();
        let planned = match plans.find(&signature) {
            Some(planned) => planned,
            None => {
                let (graph, slots) = arguments.graph_at(&self.batch, &signature.lengths)?;
                let (plan, buffers) = self.plan_with_scratch(&graph, &slots, arguments, plans)?;
                plans.keep(signature, plan, buffers, &slots, &graph)
            }
        };
        let resources = Resources {
            substitutes: arguments.blocks(),
            scratch: plans.scratch.clone(),
            ..self.resources.clone()
        };
        work(
            replays,
            &planned,
            Bound { plan: &planned.plan, buffers: &planned.buffers, resources: &resources },
        )
    }

    /// Keeps the plan of a run, unless that lacks its scratch, and reserves what it needs.
    fn plan_ahead(&self, arguments: &Arguments) -> Result<()> {
        if arguments.scratch.is_none() && self.state().plans.needs_given_scratch() {
            return Ok(());
        }
        self.with_plan(arguments, |replays, _, bound| {
            replays.reserved = replays.reserved.or(Needs::of(bound.plan));
            Ok(())
        })
    }

    fn plan_with_scratch(
        &self,
        graph: &Graph,
        slots: &Slots,
        arguments: &Arguments,
        plans: &mut Plans,
    ) -> Result<(Plan, Buffers)> {
        let settings = self.batch.settings();
        let (mut plan, mut buffers) = self.plan(graph, slots, settings, plans)?;
        let Some(given) = arguments.scratch else {
            buffers.scratch = plans.own_scratch(&self.context().runtime, &plan.scratch)?;
            return Ok((plan, buffers));
        };
        let mut laid = self.lay_scratch_in(given, &plan, &mut buffers);
        if laid == Err(Fault::ScratchOverlaps) {
            // A merged command spans the gaps between its tensors, and the scratch may lie in one.
            (plan, buffers) =
                self.plan(graph, slots, Settings { merges: false, ..settings }, plans)?;
            laid = self.lay_scratch_in(given, &plan, &mut buffers);
        }
        laid.map(|()| (plan, buffers)).map_err(in_run)
    }

    fn lay_scratch_in(
        &self,
        given: &Tensor,
        plan: &Plan,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        self.batch.check_own(given.context())?;
        Fault::check_usage(
            given.storage.memory.usage(),
            BufferUsageFlags::TRANSFER_SRC | BufferUsageFlags::TRANSFER_DST,
        )?;
        let range = given.try_buffer_range()?;
        Fault::check_aligned("scratch", range.offset, plans::SCRATCH_ALIGNMENT)?;
        let (offsets, needed) = plans::end_to_end(&plan.scratch);
        if needed > range.size {
            return Err(Fault::TooLittleScratch { bytes: range.size, needed });
        }
        let used = vulkan::accesses(Bound { plan, buffers, resources: &self.resources }).buffers;
        let mut used = used.iter().filter(|other| other.buffer == range.buffer);
        if used.any(|other| {
            other.offset.max(range.offset) < (other.offset + other.size).min(range.offset + needed)
        }) {
            return Err(Fault::ScratchOverlaps);
        }
        buffers.scratch =
            offsets.into_iter().map(|offset| (range.buffer, range.offset + offset)).collect();
        buffers.scratch_is_given = true;
        Ok(())
    }

    fn never_compiles(&self) -> bool {
        !self.batch.recipe.bounds().is_empty() || self.context().runtime.is_guest()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The fastest plan that needs no new kernel and, if one does, fits the scratch that there is.
    fn plan(
        &self,
        graph: &Graph,
        slots: &Slots,
        settings: Settings,
        plans: &Plans,
    ) -> Result<(Plan, Buffers)> {
        let is_compiled = |kernel: &_| self.context().runtime.pipelines.has(kernel);
        let compiled = self.never_compiles().then_some(&is_compiled as _);
        let plan = |most_early_scratch| {
            self.batch.plan(graph, slots, Settings { compiled, most_early_scratch, ..settings })
        };
        let fits = |it: &(Plan, _)| plans.has_room_for(&it.0.scratch);
        let fastest = plan(settings.most_early_scratch)?;
        if fits(&fastest) {
            return Ok(fastest);
        }
        let mut thrifty = [settings.most_early_scratch / 4, 0].into_iter().flat_map(plan);
        Ok(thrifty.find(fits).unwrap_or(fastest))
    }

    /// Compiles the kernels of some plans, and makes room for any of them.
    fn provide_for(&self, all: &[Plan]) -> Result<()> {
        let runtime = &self.context().runtime;
        let before = runtime.pipelines.count();
        runtime.compile(all.iter().flat_map(Plan::dispatches).map(|dispatch| &dispatch.kernel))?;
        let State { plans, replays } = &mut *self.state();
        if runtime.pipelines.count() > before {
            // They may use general kernels where there are now better ones.
            plans.forget();
        }
        replays.reserved = all.iter().map(Needs::of).fold(replays.reserved, Needs::or);
        plans.reserve(
            runtime,
            &all.iter().fold(Vec::new(), |sizes, plan| plans::largest(&sizes, &plan.scratch)),
        )
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("stats", &self.stats).finish_non_exhaustive()
    }
}
