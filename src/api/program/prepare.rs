//! Compiling and reserving ahead of a program's runs.

use std::sync::{Arc, Mutex};

use super::plan_cache::PlanCache;
use super::scratch::largest;
use super::{Arguments, Program, State};
use crate::api::Batch;
use crate::plan::{self, Plan, Stats};
use crate::types::Result;
use crate::vulkan::{Replays, WorkspaceSize};

impl Batch {
    /// Turns the batch into a program, without running it. This compiles its pipelines and allocates
    /// its scratch, which may take a while, and can be done on any thread.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3], [3])?;
    /// let mut batch = gpu.batch();
    /// let rolled = batch.roll(&x, &[1], &[0])?;
    /// batch.write(rolled, &x)?;
    /// let program = batch.prepare()?;
    /// let (_first, _second) = (program.run()?, program.run()?);
    /// assert_eq!(x.to_vec::<i32>()?, [2, 3, 1]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn prepare(self) -> Result<Program> {
        Program::new(self, PlanCache::new(true))
    }

    /// The same, but the program allocates no scratch. Each run that needs some must be given it with
    /// [`Arguments::scratch`].
    pub fn prepare_without_scratch(self) -> Result<Program> {
        Program::new(self, PlanCache::new(false))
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
    fn new(batch: Batch, plans: PlanCache) -> Result<Self> {
        let (resources, state) =
            (batch.resources(Arc::default()), State { plans, replays: Replays::default() });
        let mut program =
            Self { batch, resources, stats: Stats::default(), state: Mutex::new(state) };
        let batch = &program.batch;
        if program.never_compiles() {
            let general = plan::general_pipelines(batch.graph(), &batch.plan_options());
            batch.context.runtime.compile(&general)?;
        }
        let mut all =
            vec![batch.plan(batch.graph(), &batch.tensors, &batch.plan_options(), None)?.0];
        for lengths in samples(batch.tape.bounds()) {
            // Some lengths may not suit the ops. A run that asks for those is refused.
            if let Ok((graph, table)) = Arguments::new().graph_at(batch, &lengths) {
                all.push(batch.plan(&graph, &table, &batch.plan_options(), None)?.0);
            }
        }
        program.provide_for(&all)?;
        if !batch.tape.bounds().is_empty() {
            // A short run writes only a part of each output, and the rest must not be stale memory.
            batch.context.runtime.zero(batch.tensors.output_blocks())?;
        }
        program.stats = all[0].report.stats;
        program.plan_ahead(&Arguments::new())?;
        Ok(program)
    }

    /// Compiles the fastest kernels for runs like this one, and makes room for them, except in what
    /// runs in flight are using. Other threads can run the program meanwhile.
    ///
    /// [`Batch::prepare`] has done so for the batch's own tensors at many lengths. A program with
    /// lengths, or on a host's device, never compiles in a run: where it lacks the fastest kernel, it
    /// uses a general one.
    pub fn warm(&self, arguments: &Arguments) -> Result<()> {
        let (graph, table) = arguments.graph(&self.batch)?;
        self.provide_for(&[self.batch.plan(&graph, &table, &self.batch.plan_options(), None)?.0])?;
        self.plan_ahead(arguments)?;
        self.reserve_runs(0)
    }

    /// Keeps the plan of a run, unless that lacks its scratch, and reserves what it needs.
    fn plan_ahead(&self, arguments: &Arguments) -> Result<()> {
        if arguments.scratch.is_none() && self.state().plans.needs_given_scratch() {
            return Ok(());
        }
        self.with_plan(arguments, |replays, _, bound| {
            replays.reserved = replays.reserved.max(WorkspaceSize::of(bound.plan));
            Ok(())
        })
    }

    /// Compiles the kernels of some plans, and makes room for any of them.
    fn provide_for(&self, all: &[Plan]) -> Result<()> {
        let runtime = &self.context().runtime;
        let before = runtime.pipelines.count();
        runtime.compile(all.iter().flat_map(Plan::pipelines))?;
        let State { plans, replays } = &mut *self.state();
        if runtime.pipelines.count() > before {
            // The cached plans may use general kernels where there are now better ones.
            plans.forget();
        }
        replays.reserved =
            all.iter().map(WorkspaceSize::of).fold(replays.reserved, WorkspaceSize::max);
        let sizes = all.iter().fold(Vec::new(), |sizes, plan| largest(&sizes, &plan.scratch));
        plans.reserve(runtime, &sizes)
    }
}
