//! A program's most recent plans, and the scratch that they share.

use std::sync::Arc;

use super::arguments::Signature;
use crate::Result;
use crate::plan::Plan;
use crate::vulkan::{Block, Buffers, Runtime};

/// Enough for an engine that goes round a few sets of tensors or lengths.
const MOST_PLANS: usize = 16;

pub struct Planned {
    pub signature: Signature,
    pub plan: Plan,
    pub buffers: Buffers,
}

#[derive(Default)]
pub struct Plans {
    /// Each with a key that no other has had, and the most recently used last.
    recent: Vec<(u64, Arc<Planned>)>,
    last_key: u64,
    pub scratch: Arc<[Block]>,
    scratch_sizes: Vec<u64>,
}

impl Plans {
    pub fn find(&mut self, signature: &Signature) -> Option<(u64, Arc<Planned>)> {
        let at = self.recent.iter().rposition(|(_, planned)| planned.signature == *signature)?;
        self.recent[at..].rotate_left(1);
        self.recent.last().cloned()
    }

    pub fn new_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    pub fn keep(&mut self, key: u64, planned: Arc<Planned>) {
        self.recent.push((key, planned));
        self.recent.drain(..self.recent.len().saturating_sub(MOST_PLANS));
    }

    pub fn forget(&mut self) {
        self.recent.clear();
    }

    /// Makes each scratch area at least as large as `sizes` says.
    pub fn reserve(&mut self, runtime: &Runtime, sizes: &[u64]) -> Result<()> {
        let larger = largest(&self.scratch_sizes, sizes);
        if larger != self.scratch_sizes {
            (self.scratch, self.scratch_sizes) = (runtime.allocate_scratch(&larger)?, larger);
            // Their recordings name the old scratch.
            self.forget();
        }
        Ok(())
    }

    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_sizes.iter().sum()
    }
}

/// The larger of each pair of sizes, where a missing one is 0.
pub fn largest(a: &[u64], b: &[u64]) -> Vec<u64> {
    (0..a.len().max(b.len())).map(|at| a.get(at).max(b.get(at)).copied().unwrap_or(0)).collect()
}
