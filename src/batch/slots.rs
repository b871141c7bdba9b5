//! The tensors of a batch, numbered as its graph names them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::map::{Region, Slot};
use crate::plan::{Graph, Kind, Place};
use crate::tensor::Storage;
use crate::vulkan::{Block, Buffers};
use crate::{Error, Result, Tensor};

#[derive(Clone, Default)]
pub struct Slots {
    /// The storage of each [`Slot::Tensor`], and whether the batch made it for an output.
    storages: Vec<(Arc<Storage>, bool)>,
    by_id: HashMap<u64, usize>,
}

impl Slots {
    pub fn region(&mut self, tensor: &Tensor, is_output: bool) -> Region {
        let slot = self.by_id.entry(tensor.storage.id).or_insert_with(|| {
            self.storages.push((tensor.storage.clone(), is_output));
            self.storages.len() - 1
        });
        tensor.region(Slot::Tensor(*slot))
    }

    pub fn find(&self, tensor: &Tensor) -> Option<Region> {
        self.by_id.get(&tensor.storage.id).map(|&slot| tensor.region(Slot::Tensor(slot)))
    }

    pub fn places(&self) -> (Buffers, Vec<Place>) {
        Buffers::of(self.storages.iter().map(|(storage, _)| (&*storage.block, storage.bytes)))
    }

    pub fn blocks(&self) -> Arc<[Arc<Block>]> {
        self.storages.iter().map(|(storage, _)| storage.block.clone()).collect()
    }

    /// Refuses a graph that needs an output of another batch, if that has not been submitted.
    pub fn check_computed(&self, graph: &Graph) -> Result<()> {
        let is_missing = |(storage, is_output): &(Arc<Storage>, bool)| {
            !is_output && !storage.is_computed.load(Ordering::Acquire)
        };
        let is_needed = || {
            let mut slots = graph.used_slots().into_iter();
            slots.any(|slot| matches!(slot, Slot::Tensor(slot) if is_missing(&self.storages[slot])))
        };
        if self.storages.iter().any(is_missing) && is_needed() {
            Err(Error::NotComputed)
        } else {
            Ok(())
        }
    }

    /// Lets others use the outputs that a submitted graph writes.
    pub fn mark_computed(&self, graph: &Graph) {
        for node in &graph.nodes {
            if let Kind::Write { to: Region { slot: Slot::Tensor(slot), .. }, .. } = node.kind
                && let (storage, true) = &self.storages[slot]
            {
                storage.is_computed.store(true, Ordering::Release);
            }
        }
    }
}
