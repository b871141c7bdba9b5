//! A program's most recent plans, and the scratch that they share.

use std::sync::{Arc, Once};

use ash::vk::Buffer;

use super::arguments::{PlanKey, in_run};
use super::scratch::{end_to_end, largest};
use crate::api::batch::TensorTable;
use crate::api::tensor::Storage;
use crate::graph::Graph;
use crate::plan::Plan;
use crate::types::{Error, Fault, Result, Spec};
use crate::vulkan::{Block, Buffers, Runtime};

/// Enough for an engine that goes round a few sets of tensors or lengths.
const MAX_PLANS: usize = 16;

pub struct CachedPlan {
    /// Unique among all the plans that the program has made.
    pub id: u64,
    key: PlanKey,
    pub plan: Plan,
    pub buffers: Buffers,
    /// Inputs that had not been computed when it was planned, and its own outputs.
    missing: Vec<Arc<Storage>>,
    outputs: Vec<Arc<Storage>>,
    first_run: Once,
    variable_bytes: Vec<usize>,
}

impl CachedPlan {
    pub fn check_inputs(&self) -> Result<()> {
        let is_ready = self.missing.iter().all(|input| input.is_computed());
        if is_ready { Ok(()) } else { Err(Error::NotComputed) }
    }

    /// Cuts each variable's data to what the plan reads.
    pub fn trim(&self, data: &mut [&[u8]], specs: &[Spec]) -> Result<(), Fault> {
        for ((data, &bytes), spec) in data.iter_mut().zip(&self.variable_bytes).zip(specs) {
            let [len, expected] = [data.len(), bytes].map(|bytes| bytes / spec.dtype.size());
            *data =
                data.get(..bytes).ok_or(Fault::WrongLength { argument: "data", len, expected })?;
        }
        Ok(())
    }

    pub fn mark_outputs(&self) {
        self.first_run.call_once(|| self.outputs.iter().for_each(|output| output.mark_computed()));
    }
}

#[derive(Default)]
pub struct PlanCache {
    /// The most recently used comes last.
    recent: Vec<Arc<CachedPlan>>,
    last_id: u64,
    owns_scratch: bool,
    pub scratch: Arc<[Block]>,
    scratch_sizes: Vec<u64>,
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

    pub fn keep(
        &mut self,
        key: PlanKey,
        plan: Plan,
        buffers: Buffers,
        table: &TensorTable,
        graph: &Graph,
    ) -> Arc<CachedPlan> {
        self.last_id += 1;
        let (missing, outputs) = (table.missing(graph), table.outputs(graph).cloned().collect());
        let planned = Arc::new(CachedPlan {
            id: self.last_id,
            key,
            plan,
            buffers,
            missing,
            outputs,
            first_run: Once::new(),
            variable_bytes: graph.variable_bytes(),
        });
        self.recent.push(planned.clone());
        self.recent.drain(..self.recent.len().saturating_sub(MAX_PLANS));
        planned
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

    pub fn has_room_for(&self, sizes: &[u64]) -> bool {
        largest(&self.scratch_sizes, sizes) == self.scratch_sizes
    }

    /// Where areas of these sizes lie in the program's own scratch.
    pub fn own_scratch(&mut self, runtime: &Runtime, sizes: &[u64]) -> Result<Vec<(Buffer, u64)>> {
        if !(self.owns_scratch || sizes.is_empty()) {
            return Err(in_run(Fault::TooLittleScratch { bytes: 0, needed: end_to_end(sizes).1 }));
        }
        self.reserve(runtime, sizes)?;
        Ok(self.scratch.iter().map(Block::location).collect())
    }

    pub fn scratch_bytes(&self) -> u64 {
        end_to_end(&self.scratch_sizes).1
    }
}
