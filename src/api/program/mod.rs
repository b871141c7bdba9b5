//! A batch that is prepared once and run many times.

mod arguments;
mod plan_cache;
mod prepare;
mod scratch;

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use arguments::Arguments;

use arguments::in_run;
use plan_cache::{CachedPlan, PlanCache};

use super::{Batch, Context, Submission};
use crate::api::batch::TensorTable;
use crate::graph::Graph;
use crate::plan::{Plan, PlanOptions, Stats};
use crate::types::Result;
use crate::vulkan::{BoundPlan, Buffers, Replays, Resources, Ticket};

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
    plans: PlanCache,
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
        self.start(arguments, |replays, id, bound, data| {
            replays.submit(&self.context().runtime, id, bound, data)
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
        let (graph, table) = arguments.graph(&self.batch)?;
        let options = PlanOptions { takes_notes: true, ..self.batch.plan_options() };
        Ok(self.plan(&graph, &table, options, &self.state().plans)?.0.to_string())
    }

    /// Starts a run by `launch`, which is given the id of the plan and the data of the variables.
    pub(crate) fn start(
        &self,
        arguments: &Arguments,
        launch: impl FnOnce(&mut Replays, u64, BoundPlan, &[&[u8]]) -> Result<Ticket>,
    ) -> Result<Submission> {
        let mut data = arguments.data(&self.batch).map_err(in_run)?;
        self.with_plan(arguments, |replays, planned, bound| {
            planned.check_inputs()?;
            planned.trim(&mut data, &self.batch.graph().variables).map_err(in_run)?;
            let ticket = launch(replays, planned.id, bound, &data)?;
            planned.mark_outputs();
            Ok(self.batch.submission(ticket, bound.plan))
        })
    }

    /// Finds or makes the plan of a run.
    pub(crate) fn with_plan<T>(
        &self,
        arguments: &Arguments,
        work: impl FnOnce(&mut Replays, &CachedPlan, BoundPlan) -> Result<T>,
    ) -> Result<T> {
        let key = arguments.key(&self.batch).map_err(in_run)?;
        let State { plans, replays } = &mut *self.state();
        let planned = match plans.find(&key) {
            Some(planned) => planned,
            None => {
                let (graph, table) = arguments.graph_at(&self.batch, &key.lengths)?;
                let (plan, buffers) = self.plan_with_scratch(&graph, &table, arguments, plans)?;
                plans.keep(key, plan, buffers, &table, &graph)
            }
        };
        let (substitutes, scratch) = (arguments.blocks(), plans.scratch.clone());
        let resources = &Resources { substitutes, scratch, ..self.resources.clone() };
        work(
            replays,
            &planned,
            BoundPlan { plan: &planned.plan, buffers: &planned.buffers, resources },
        )
    }

    fn never_compiles(&self) -> bool {
        !self.batch.tape.bounds().is_empty() || self.context().runtime.is_guest()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Plans a run. If that needs more scratch than is reserved, this tries plans that run fewer tasks at once.
    fn plan(
        &self,
        graph: &Graph,
        table: &TensorTable,
        options: PlanOptions,
        plans: &PlanCache,
    ) -> Result<(Plan, Buffers)> {
        let is_compiled = |key: &_| self.context().runtime.pipelines.has(key);
        let compiled = self.never_compiles().then_some(&is_compiled as _);
        let plan = |max_early_scratch| {
            self.batch.plan(graph, table, &PlanOptions { max_early_scratch, ..options }, compiled)
        };
        let fits = |(plan, _): &(Plan, _)| plans.has_room_for(&plan.scratch);
        let fastest = plan(options.max_early_scratch)?;
        if fits(&fastest) {
            return Ok(fastest);
        }
        let mut thrifty = [options.max_early_scratch / 4, 0].into_iter().flat_map(plan);
        Ok(thrifty.find(fits).unwrap_or(fastest))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("stats", &self.stats).finish_non_exhaustive()
    }
}
