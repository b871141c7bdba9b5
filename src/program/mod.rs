//! A batch that is prepared once and run many times.

mod arguments;
mod plans;
mod prepare;
mod scratch;

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use arguments::Arguments;

use crate::batch::Slots;
use crate::plan::{Graph, Plan, Settings};
use crate::vulkan::{Bound, Buffers, Replays, Resources, Ticket};
use crate::{Batch, Context, Result, Stats, Submission};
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

impl Program {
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
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("stats", &self.stats).finish_non_exhaustive()
    }
}
