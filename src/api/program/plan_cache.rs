//! A program's most recent plans, and the scratch that they share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError};

use super::arguments::{PlanKey, in_run};
use super::scratch::{end_to_end, largest};
use crate::api::batch::TensorTable;
use crate::api::tensor::Storage;
use crate::graph::Graph;
use crate::plan::Plan;
use crate::types::{Error, Fault, Result};
use crate::vulkan::{Block, Buffers, Runtime};

/// Enough for an engine that goes round a few sets of tensors or lengths.
const MAX_PLANS: usize = 16;

pub struct CachedPlan {
    /// The values that its last run pushed, and an id for its commands with those, which is unique in the process.
    recorded: Mutex<(Vec<i64>, u64)>,
    key: PlanKey,
    pub plan: Plan,
    pub is_compiled: bool,
    pub buffers: Buffers,
    /// The program's own scratch, as `buffers` names it.
    pub scratch: Arc<[Block]>,
    /// Inputs that had not been computed when it was planned, and its own outputs.
    missing: Vec<Arc<Storage>>,
    outputs: Vec<Arc<Storage>>,
    first_run: Once,
}

impl CachedPlan {
    pub fn new(
        key: PlanKey,
        (plan, buffers, scratch): (Plan, Buffers, Arc<[Block]>),
        is_compiled: bool,
        table: &TensorTable,
        graph: &Graph,
    ) -> Self {
        let (missing, outputs) = (table.missing(graph), table.outputs(graph).cloned().collect());
        let (recorded, first_run) = (Mutex::new((Vec::new(), new_id())), Once::new());
        Self { recorded, key, plan, is_compiled, buffers, scratch, missing, outputs, first_run }
    }

    /// Runs with the same id have the same commands.
    pub fn commands_id(&self, values: &[i64]) -> u64 {
        let (last, id) = &mut *self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
        let pushed = self.plan.values.pushed.iter().map(|&register| values[register]);
        if !pushed.clone().eq(last.iter().copied()) {
            last.clear();
            last.extend(pushed);
            *id = new_id();
        }
        *id
    }

    pub fn check_inputs(&self) -> Result<()> {
        let is_ready = self.missing.iter().all(|input| input.is_computed());
        if is_ready { Ok(()) } else { Err(Error::NotComputed) }
    }

    pub fn mark_outputs(&self) {
        self.first_run.call_once(|| self.outputs.iter().for_each(|output| output.mark_computed()));
    }
}

fn new_id() -> u64 {
    static ID: AtomicU64 = AtomicU64::new(0);
    ID.fetch_add(1, Ordering::Relaxed)
}

#[derive(Default)]
pub struct PlanCache {
    /// The most recently used comes last.
    recent: Vec<Arc<CachedPlan>>,

    owns_scratch: bool,
    scratch: Arc<[Block]>,
    pub scratch_sizes: Vec<u64>,
}

impl PlanCache {
    pub fn new(owns_scratch: bool) -> Self {
        Self { owns_scratch, ..Self::default() }
    }

    pub fn find(&mut self, key: &PlanKey) -> Option<Arc<CachedPlan>> {
        let at = self.recent.iter().rposition(|planned| planned.key == *key)?;
        self.recent[at..].rotate_left(1);
        self.recent.last().cloned()
    }

    pub fn keep(&mut self, planned: Arc<CachedPlan>) {
        self.recent.push(planned);
        self.recent.drain(..self.recent.len().saturating_sub(MAX_PLANS));
    }

    pub fn forget(&mut self) {
        self.recent.clear();
    }

    /// Makes each scratch area at least as large as `sizes` says.
    pub fn reserve(&mut self, runtime: &Runtime, sizes: &[u64]) -> Result<()> {
        let larger = largest(&self.scratch_sizes, sizes);
        if self.owns_scratch && larger != self.scratch_sizes {
            self.scratch = runtime.allocate_scratch(&larger)?;
            // The cached plans name the old scratch.
            self.forget();
        }
        self.scratch_sizes = larger;
        Ok(())
    }

    pub fn needs_given_scratch(&self) -> bool {
        !(self.owns_scratch || self.scratch_sizes.is_empty())
    }

    /// The program's own scratch, with areas of at least these sizes.
    pub fn own_scratch(&mut self, runtime: &Runtime, sizes: &[u64]) -> Result<Arc<[Block]>> {
        if !(self.owns_scratch || sizes.is_empty()) {
            return Err(in_run(Fault::TooLittleScratch { bytes: 0, needed: end_to_end(sizes).1 }));
        }
        self.reserve(runtime, sizes)?;
        Ok(self.scratch.clone())
    }

    pub fn scratch_bytes(&self) -> u64 {
        end_to_end(&self.scratch_sizes).1
    }
}
