//! A batch that is prepared once and run many times.

mod arguments;
mod following;
mod plan_cache;
mod prepare;
mod scratch;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use arguments::Arguments;

use arguments::in_run;
use following::FollowingPlan;
use plan_cache::{CachedPlan, PlanCache};

use super::{Batch, Context, Submission};
use crate::api::batch::TensorTable;
use crate::graph::Graph;
use crate::plan::{Guarantee, Plan, PlanOptions, Stats};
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
    peak_stats: Stats,
    /// For a program with lengths, how to plan a run whose fastest plan would need more scratch than is reserved.
    guarantee: Option<Guarantee>,
    /// Set if one plan follows all of its lengths. Otherwise, if it has any, the reason why none can.
    following: Result<Option<FollowingPlan>>,
    /// Never locked while a run is planned, so that runs with cached plans go on.
    plans: Mutex<PlanCache>,
    pub(super) replays: Arc<Replays>,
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
    /// A run with the tensors of the last one submits a command buffer that is already recorded, whatever its lengths,
    /// unless a kernel has one of those [pushed](crate::Call::push_extent). One with other tensors is recorded again,
    /// and planned first unless they are recent. `docs/inference.md` says when lengths are planned again too. A run that
    /// is refused changes nothing.
    pub fn run_with(&self, arguments: &Arguments) -> Result<Submission> {
        self.context().runtime.check_semaphores(&arguments.semaphores)?;
        self.start(arguments, |id, bound, data| {
            self.replays.submit(&self.context().runtime, id, bound, data)
        })
    }

    /// Makes now all that `count` runs in flight need. Otherwise a run makes its own command buffer,
    /// descriptors and staging memory when it finds all others in use.
    pub fn reserve_runs(&self, count: usize) -> Result<()> {
        self.replays.reserve(&self.context().runtime, &self.resources, count)
    }

    /// Gives up the command buffers, descriptors and staging memory of runs that have finished. They are
    /// otherwise kept for as many runs as were ever in flight.
    pub fn release_memory(&self) -> Result<()> {
        self.replays.release(&self.context().runtime)
    }

    /// The device memory that the program needs for its middle results, at any lengths. All runs share it.
    ///
    /// Only [`Arguments::tensor`] can make a run need more: see [`warm`](Self::warm).
    pub fn scratch_bytes(&self) -> u64 {
        self.plans().scratch_bytes()
    }

    /// What [`run`](Self::run) costs, with each length at its bound. For other lengths there are
    /// [`stats_with`](Self::stats_with) and [`peak_stats`](Self::peak_stats).
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// What a run with these arguments would cost. That can be more than at the bounds: all of a tensor can be read
    /// where it lies, but its first columns may have to be copied.
    pub fn stats_with(&self, arguments: &Arguments) -> Result<Stats> {
        Ok(self.describe(arguments, self.batch.plan_options())?.0.report.stats)
    }

    /// The most that a run costs. The scratch allows for every length. Each count of commands is the highest at
    /// the lengths that [`Batch::prepare`] planned.
    pub fn peak_stats(&self) -> Stats {
        self.peak_stats
    }

    /// Says what a run with these arguments would do, as [`Batch::explain`] does.
    pub fn explain(&self, arguments: &Arguments) -> Result<String> {
        let options = PlanOptions { takes_notes: true, ..self.batch.plan_options() };
        let (plan, reason) = self.describe(arguments, options)?;
        Ok(plan.to_string() + &reason.unwrap_or_default())
    }

    /// The plan that a run would take, and why that is one for its lengths alone.
    fn describe(
        &self,
        arguments: &Arguments,
        options: PlanOptions,
    ) -> Result<(Plan, Option<String>)> {
        let lengths = arguments.lengths(&self.batch).map_err(in_run)?;
        if self.follows(arguments, &lengths) {
            let (graph, table) = arguments.graph_at(&self.batch, None)?;
            if let Some((mut plan, _)) =
                self.plan(&graph, &table, options).ok().filter(|own| self.can_run(&own.0))
            {
                plan.show_lengths(&lengths);
                return Ok((plan, None));
            }
        }
        let (graph, table) = arguments.graph_at(&self.batch, Some(&lengths))?;
        Ok((self.plan(&graph, &table, options)?.0, self.why_planned_again(&lengths)))
    }

    /// Starts a run by `launch`, which is given the id of its commands and the data of the variables.
    pub(crate) fn start(
        &self,
        arguments: &Arguments,
        launch: impl FnOnce(u64, BoundPlan, &[&[u8]]) -> Result<Ticket>,
    ) -> Result<Submission> {
        let mut data = arguments.data(&self.batch).map_err(in_run)?;
        self.with_plan(arguments, |planned, bound, lengths| {
            planned.check_inputs()?;
            following::trim(
                &mut data,
                &bound.plan.values,
                bound.values,
                &self.batch.graph().variables,
            )
            .map_err(in_run)?;
            let ticket = launch(planned.commands_id(bound.values), bound, &data)?;
            planned.mark_outputs();
            Ok(self.batch.submission(ticket, bound.plan, lengths))
        })
    }

    /// Finds or makes the plan of a run. `work` is also given the run's lengths.
    pub(crate) fn with_plan<T>(
        &self,
        arguments: &Arguments,
        work: impl FnOnce(&CachedPlan, BoundPlan, &[usize]) -> Result<T>,
    ) -> Result<T> {
        let lengths = arguments.lengths(&self.batch).map_err(in_run)?;
        let following =
            self.follows(arguments, &lengths).then(|| self.cached_plan(arguments, None));
        let is_usable = |own: &Arc<CachedPlan>| own.is_compiled && own.check_inputs().is_ok();
        let planned = match following.and_then(Result::ok).filter(is_usable) {
            Some(planned) => planned,
            None => self.cached_plan(arguments, Some(&lengths))?,
        };
        let (substitutes, scratch) = (arguments.blocks(), planned.scratch.clone());
        let images = planned.buffers.images.clone();
        let semaphores = arguments.semaphores.clone();
        let resources =
            &Resources { substitutes, scratch, images, semaphores, ..self.resources.clone() };
        let (plan, values) = (&planned.plan, &planned.plan.values.at(&lengths));
        work(&planned, BoundPlan { plan, buffers: &planned.buffers, resources, values }, &lengths)
    }

    /// With no `lengths`, the plan follows them.
    fn cached_plan(
        &self,
        arguments: &Arguments,
        lengths: Option<&[usize]>,
    ) -> Result<Arc<CachedPlan>> {
        let key = arguments.key(lengths.map(<[_]>::to_vec));
        if let Some(planned) = self.plans().find(&key) {
            return Ok(planned);
        }
        let (graph, table) = arguments.graph_at(&self.batch, lengths)?;
        table.check_images(&graph, true).map_err(in_run)?;
        let plan = self.plan_with_scratch(&graph, &table, arguments)?;
        let is_compiled = lengths.is_some() || self.can_run(&plan.0);
        let planned = Arc::new(CachedPlan::new(key, plan, is_compiled, &table, &graph));
        self.plans().keep(planned.clone());
        Ok(planned)
    }

    /// The general kernels that follow lengths are compiled only where no other plan could stand in.
    fn can_run(&self, plan: &Plan) -> bool {
        plan.pipelines().all(|key| self.context().runtime.pipelines.has(key))
    }

    fn never_compiles(&self) -> bool {
        self.batch.tape.has_lengths() || self.context().runtime.is_guest()
    }

    fn plans(&self) -> MutexGuard<'_, PlanCache> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Plans a run. If that needs more scratch than is reserved, this tries plans that run fewer tasks at once.
    fn plan(
        &self,
        graph: &Graph,
        table: &TensorTable,
        options: PlanOptions,
    ) -> Result<(Plan, Buffers)> {
        let is_compiled = |key: &_| self.context().runtime.pipelines.has(key);
        let compiled = self.never_compiles().then_some(&is_compiled as _);
        let plan = |(max_early_scratch, guarantee)| {
            let options = PlanOptions { max_early_scratch, ..options };
            self.batch.plan_within(graph, table, &options, compiled, guarantee)
        };
        let reserved = self.plans().scratch_sizes.clone();
        let fits = |(plan, _): &(Plan, _)| scratch::largest(&reserved, &plan.scratch) == reserved;
        let fastest = plan((options.max_early_scratch, None))?;
        if fits(&fastest) {
            return Ok(fastest);
        }
        let thrifty = [(options.max_early_scratch / 4, None), (0, None)].into_iter();
        let guaranteed = self
            .guarantee
            .as_ref()
            .filter(|_| !graph.followed.is_set)
            .map(|guarantee| (0, Some(guarantee)));
        Ok(thrifty.chain(guaranteed).flat_map(plan).find(fits).unwrap_or(fastest))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("stats", &self.stats).finish_non_exhaustive()
    }
}
