//! A batch that is prepared once and run many times.

mod arguments;
mod plans;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use arguments::Arguments;

use crate::batch::Slots;
use crate::plan::{Graph, Plan, Settings, Substitution, general_kernels};
use crate::vulkan::{Bound, Buffers, Needs, Replays, Resources};
use crate::{Batch, Fault, Result, Stats, Submission};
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

#[derive(Default)]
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
        let resources = self.resources(Arc::default());
        let mut program =
            Program { batch: self, resources, stats: Stats::default(), state: Mutex::default() };
        let (batch, runtime) = (&program.batch, &program.batch.context.runtime);
        if program.has_lengths() {
            runtime.compile(&general_kernels(batch.graph(), batch.settings()))?;
        }
        let at_bounds = batch.plan(batch.graph(), &batch.slots, batch.settings())?.0;
        let mut all = vec![at_bounds];
        for lengths in samples(batch.recipe.bounds()) {
            // Some lengths may not suit the ops. A run that asks for those is refused.
            if let Ok((graph, slots)) = program.graph(&lengths, &Arguments::new()) {
                all.push(batch.plan(&graph, &slots, batch.settings())?.0);
            }
        }
        program.provide_for(&all)?;
        program.stats = all[0].report.stats;
        Ok(program)
    }
}

/// Lengths from the bounds down to 1, both odd and even, which between them call for the kernels and
/// the memory that nearly any others do.
fn samples(bounds: &[usize]) -> Vec<Vec<usize>> {
    let mut samples = Vec::new();
    for halvings in 0..usize::BITS {
        for less in [0, 1] {
            let shorter =
                |&bound: &usize| (bound >> halvings).saturating_sub(less).max(1).min(bound);
            let lengths: Vec<_> = bounds.iter().map(shorter).collect();
            if lengths != bounds && !samples.contains(&lengths) {
                samples.push(lengths);
            }
        }
    }
    samples
}

impl Program {
    /// Runs the batch as it was declared, without waiting for it.
    pub fn run(&self) -> Result<Submission> {
        self.run_with(&Arguments::new())
    }

    /// Runs the batch with other lengths, variables or tensors, without waiting for it.
    ///
    /// A run with the lengths and tensors of the last one submits a command buffer that is already
    /// recorded. One like a recent run may be recorded again, and any other is planned first. A run that is refused changes nothing.
    pub fn run_with(&self, arguments: &Arguments) -> Result<Submission> {
        let (batch, runtime) = (&self.batch, &self.batch.context.runtime);
        let signature = arguments.signature(batch).map_err(in_run)?;
        let data = arguments.data(batch).map_err(in_run)?;
        let State { plans, replays } = &mut *self.state();
        let mut submit = |key: u64, planned: &Planned, plans: &Plans| {
            let substitutes =
                arguments.tensors.iter().map(|(_, new)| new.block().clone()).collect();
            let resources =
                Resources { substitutes, scratch: plans.scratch.clone(), ..self.resources.clone() };
            let bound =
                Bound { plan: &planned.plan, buffers: &planned.buffers, resources: &resources };
            Ok(batch.submission(
                replays.submit(runtime, key, bound, data.iter().copied())?,
                &planned.plan,
            ))
        };
        if let Some((key, planned)) = plans.find(&signature) {
            return submit(key, &planned, plans);
        }

        let (graph, slots) = self.graph(&signature.lengths, arguments)?;
        slots.check_computed(&graph)?;
        let (plan, buffers) = self.plan(&graph, &slots, false)?;
        plans.reserve(runtime, &plan.scratch)?;
        let (key, planned) = (plans.new_key(), Arc::new(Planned { signature, plan, buffers }));
        let submission = submit(key, &planned, plans)?;
        slots.mark_computed(&graph);
        plans.keep(key, planned);
        Ok(submission)
    }

    /// Compiles the fastest kernels for runs like this one, and makes room for them. Other threads can
    /// run the program meanwhile.
    ///
    /// [`Batch::prepare`] has done so for the batch's own tensors at many lengths. A program with lengths
    /// never compiles in a run: where it lacks the fastest kernel, it uses a general one.
    pub fn warm(&self, arguments: &Arguments) -> Result<()> {
        let signature = arguments.signature(&self.batch).map_err(in_run)?;
        let (graph, slots) = self.graph(&signature.lengths, arguments)?;
        self.provide_for(&[self.batch.plan(&graph, &slots, self.batch.settings())?.0])
    }

    /// Makes now all that `count` runs in flight need. Otherwise a run makes its own command buffer and
    /// staging memory when it finds all others in use.
    pub fn reserve_runs(&self, count: usize) -> Result<()> {
        let (plan, buffers) = self.plan(self.batch.graph(), &self.batch.slots, false)?;
        let (runtime, State { plans, replays }) = (&self.batch.context.runtime, &mut *self.state());
        plans.reserve(runtime, &plan.scratch)?;
        let resources = Resources { scratch: plans.scratch.clone(), ..self.resources.clone() };
        replays.reserve(
            runtime,
            Bound { plan: &plan, buffers: &buffers, resources: &resources },
            count,
        )
    }

    /// The device memory that the program holds for its middle results. All runs share it.
    pub fn scratch_bytes(&self) -> u64 {
        self.state().plans.scratch_bytes()
    }

    /// What [`run`](Self::run) costs. Each [`Submission`] has its own figures.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Says what a run with these arguments would do, as [`Batch::explain`] does.
    pub fn explain(&self, arguments: &Arguments) -> Result<String> {
        let signature = arguments.signature(&self.batch).map_err(in_run)?;
        let (graph, slots) = self.graph(&signature.lengths, arguments)?;
        Ok(self.plan(&graph, &slots, true)?.0.to_string())
    }

    fn has_lengths(&self) -> bool {
        !self.batch.recipe.bounds().is_empty()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn graph(&self, lengths: &[usize], arguments: &Arguments) -> Result<(Graph, Cow<'_, Slots>)> {
        let (mut graph, mut slots) =
            (self.batch.recipe.graph(lengths)?, Cow::Borrowed(&self.batch.slots));
        if !arguments.tensors.is_empty() {
            self.substitute(&mut graph, slots.to_mut(), arguments).map_err(in_run)?;
        }
        graph.fit_writes();
        Ok((graph, slots))
    }

    fn substitute(
        &self,
        graph: &mut Graph,
        slots: &mut Slots,
        arguments: &Arguments,
    ) -> Result<(), Fault> {
        let mut substitutions = Vec::new();
        for &(old, new) in &arguments.tensors {
            self.batch.check_own(new.context())?;
            Fault::check_type("new", new.dtype(), old.dtype())?;
            Fault::check_shape("new", new.shape(), old.shape())?;
            if new.layout() != old.layout() {
                return Err(Fault::WrongLayout {
                    argument: "new",
                    layout: new.layout(),
                    expected: old.layout(),
                });
            }
            let old = self.batch.slots.find(old).ok_or(Fault::UnusedTensor)?;
            substitutions.push(Substitution { old, new: slots.region(new, false) });
        }
        graph.substitute(&substitutions)
    }

    fn plan(&self, graph: &Graph, slots: &Slots, takes_notes: bool) -> Result<(Plan, Buffers)> {
        let is_compiled = |kernel: &_| self.batch.context.runtime.pipelines.has(kernel);
        let compiled = self.has_lengths().then_some(&is_compiled as _);
        self.batch.plan(graph, slots, Settings { compiled, takes_notes, ..self.batch.settings() })
    }

    /// Compiles the kernels of some plans, and makes room for any of them.
    fn provide_for(&self, all: &[Plan]) -> Result<()> {
        let runtime = &self.batch.context.runtime;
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

fn in_run(fault: Fault) -> crate::Error {
    fault.in_op("run")
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("stats", &self.stats).finish_non_exhaustive()
    }
}
