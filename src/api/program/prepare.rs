//! Compiling and reserving ahead of a program's runs.

use std::sync::{Arc, Mutex};

use super::arguments::in_run;
use super::plan_cache::PlanCache;
use super::scratch::largest;
use super::{Arguments, FollowingPlan, Program};
use crate::api::Batch;
use crate::plan::{self, Guarantee, Plan, PlanOptions, Stats};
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

/// Up to this many lengths are each sampled alone. More are sampled in as many groups.
const MAX_GROUPS: usize = 8;

/// Lengths that between them call for the kernels that nearly any others do: all together from their bounds down to
/// 1, and each alone just below its bound, below half of it, and at 1.
fn samples(bounds: &[usize]) -> Vec<Vec<usize>> {
    let shorter = |bound: usize, halvings: u32, less: usize| {
        (bound >> halvings).saturating_sub(less).max(1).min(bound)
    };
    let mut samples = Vec::new();
    for (halvings, less) in (0..usize::BITS).flat_map(|halvings| [(halvings, 0), (halvings, 1)]) {
        samples.push(bounds.iter().map(|&bound| shorter(bound, halvings, less)).collect());
    }
    for (group, halvings) in
        (0..bounds.len().min(MAX_GROUPS)).flat_map(|at| [(at, 0), (at, 1), (at, usize::BITS - 1)])
    {
        let length = |(at, &bound)| {
            if at % MAX_GROUPS == group { shorter(bound, halvings, 1) } else { bound }
        };
        samples.push(bounds.iter().enumerate().map(length).collect());
    }
    samples.retain(|lengths: &Vec<_>| lengths != bounds);
    samples.sort();
    samples.dedup();
    samples
}

impl Program {
    fn new(batch: Batch, plans: PlanCache) -> Result<Self> {
        let (runtime, options) = (&batch.context.runtime, batch.plan_options());
        let (has_lengths, is_on_device) =
            (batch.tape.has_lengths(), batch.tape.has_device_lengths());
        // A plan that follows lengths on the device has the same scratch in every run.
        let guarantee = (has_lengths && !is_on_device)
            .then(|| Guarantee::new(&batch.tape.widest(), &batch.tensors.slots().1, &options));
        let graph = batch.graph_to_run()?;
        let at_bounds = batch.plan(&graph, &batch.tensors, &options)?.0;
        let mut general = plan::general_pipelines(&graph, &options);
        let followed = has_lengths.then(|| {
            let (graph, table) = Arguments::new().graph_at(&batch, None)?;
            general.extend(if is_on_device {
                plan::general_pipelines(&graph, &options)
            } else {
                Default::default()
            });
            batch.plan(&graph, &table, &options).map(|(plan, _)| plan)
        });
        let followed = followed.transpose();
        let mut program = Self {
            resources: batch.resources(Arc::default()),
            stats: at_bounds.report.stats,
            peak_stats: Stats::default(),
            guarantee,
            following: followed
                .as_ref()
                .map(|plan| plan.as_ref().map(FollowingPlan::new))
                .map_err(Clone::clone),
            plans: Mutex::new(plans),
            replays: Replays::new(runtime),
            batch,
        };
        let (batch, runtime) = (&program.batch, &program.batch.context.runtime);
        if program.never_compiles() {
            runtime.compile(&general)?;
        }
        let mut needs = Needs::default();
        program.provide_for(&at_bounds, &mut needs)?;
        if let Ok(Some(followed)) = &followed {
            program.provide_for(followed, &mut needs)?;
        }
        if !is_on_device || followed.is_err() {
            program.provide_for_samples(&mut needs)?;
        }
        let guaranteed = program.guarantee.as_ref().map_or(&[][..], Guarantee::sizes);
        program.plans().reserve(runtime, &largest(&needs.scratch, guaranteed))?;
        if has_lengths {
            // A short run writes only a part of each output, and the rest must not be stale memory.
            runtime.zero(batch.tensors.output_blocks())?;
        }
        program.peak_stats = Stats {
            scratch_bytes: program.scratch_bytes() + needs.stats.scratch_bytes,
            ..needs.stats
        };
        // The bounds may exceed the batch's own images, or those be placeholders.
        if program.batch.tensors.check_images(program.batch.graph(), true).is_ok() {
            program.plan_ahead(&Arguments::new())?;
            if matches!(followed, Ok(Some(_))) && !program.plans().needs_given_scratch() {
                program.cached_plan(&Arguments::new(), None)?;
            }
        }
        Ok(program)
    }

    /// Compiles the fastest kernels for runs like this one, and makes room for them, except in what
    /// runs in flight are using. Other threads can run the program meanwhile.
    ///
    /// [`Batch::prepare`] has done so for the batch's own tensors at many lengths. A program with
    /// lengths, or on a host's device, never compiles in a run: where it lacks the fastest kernel, it
    /// uses a general one.
    pub fn warm(&self, arguments: &Arguments) -> Result<()> {
        let lengths = arguments.lengths(&self.batch).map_err(in_run)?;
        let follows = matches!(self.following, Ok(Some(_)));
        for lengths in [Some(&lengths[..]), None].into_iter().take(1 + usize::from(follows)) {
            let (graph, table) = arguments.graph_at(&self.batch, lengths)?;
            match self.batch.plan(&graph, &table, &self.batch.plan_options()) {
                Ok((plan, _)) => {
                    self.provide_for(&plan, &mut Needs::default())?;
                    self.plans().reserve(&self.context().runtime, &plan.scratch)?;
                }
                Err(error) if lengths.is_some() => return Err(error),
                // The plan for the run's own lengths serves.
                Err(_) => {}
            }
        }
        self.plan_ahead(arguments)?;
        self.reserve_runs(0)
    }

    /// Keeps the plan of a run, unless that lacks its scratch, and reserves what it needs.
    fn plan_ahead(&self, arguments: &Arguments) -> Result<()> {
        if arguments.scratch.is_none() && self.plans().needs_given_scratch() {
            return Ok(());
        }
        self.with_plan(arguments, |_, bound, _| {
            self.replays.expect(WorkspaceSize::of(bound.plan));
            Ok(())
        })
    }

    fn provide_for_samples(&self, needs: &mut Needs) -> Result<()> {
        let batch = &self.batch;
        for lengths in samples(batch.tape.bounds()) {
            // Some lengths may not suit the ops. A run that asks for those is refused.
            let Ok((graph, table)) = Arguments::new().graph_at(batch, Some(&lengths)) else {
                continue;
            };
            for is_for_any_size in [false, true].into_iter().take(1 + usize::from(graph.samples()))
            {
                let options = PlanOptions { is_for_any_size, ..batch.plan_options() };
                self.provide_for(&batch.plan(&graph, &table, &options)?.0, needs)?;
            }
        }
        Ok(())
    }

    /// Compiles the kernels of a plan, makes room for it in later workspaces, and adds it to `needs`.
    fn provide_for(&self, plan: &Plan, needs: &mut Needs) -> Result<()> {
        let runtime = &self.context().runtime;
        let before = runtime.pipelines.count();
        runtime.compile(plan.pipelines())?;
        if runtime.pipelines.count() > before {
            // The cached plans may use general kernels where there are now better ones.
            self.plans().forget();
        }
        self.replays.expect(WorkspaceSize::of(plan));
        let (own, most) = (plan.report.stats, &mut needs.stats);
        most.dispatches = most.dispatches.max(own.dispatches);
        most.transfers = most.transfers.max(own.transfers);
        most.barriers = most.barriers.max(own.barriers);
        most.scratch_bytes =
            most.scratch_bytes.max(own.scratch_bytes - plan.scratch.iter().sum::<u64>());
        needs.scratch = largest(&needs.scratch, &plan.scratch);
        Ok(())
    }
}

/// The most that any of some plans needs.
#[derive(Default)]
struct Needs {
    scratch: Vec<u64>,
    /// Its `scratch_bytes` counts only parameters and verdicts.
    stats: Stats,
}
