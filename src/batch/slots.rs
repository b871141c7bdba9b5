//! The tensors and images of a batch, numbered as its graph names them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::map::{Region, Slot};
use crate::plan::{Graph, Kind, Place};
use crate::tensor::{Identity, Storage};
use crate::vulkan::{Block, Buffers};
use crate::{HostImage, Tensor, vk};

#[derive(Clone)]
struct Entry {
    storage: Arc<Storage>,
    /// Whether the batch made it for an output.
    is_output: bool,
    usage: vk::BufferUsageFlags,
}

#[derive(Clone, Default)]
pub struct Slots {
    /// One for each [`Slot::Tensor`].
    entries: Vec<Entry>,
    by_identity: FxHashMap<Identity, usize>,
    pub images: Vec<HostImage>,
}

impl Slots {
    pub fn region(&mut self, tensor: &Tensor, is_output: bool) -> Region {
        let usage = tensor.storage.memory.usage();
        let slot = *self.by_identity.entry(tensor.storage.identity()).or_insert_with(|| {
            self.entries.push(Entry { storage: tensor.storage.clone(), is_output, usage });
            self.entries.len() - 1
        });
        // A host may have described one handle in several ways.
        self.entries[slot].usage &= usage;
        tensor.region(Slot::Tensor(slot))
    }

    pub fn find(&self, tensor: &Tensor) -> Option<Region> {
        let slot = self.by_identity.get(&tensor.storage.identity())?;
        Some(tensor.region(Slot::Tensor(*slot)))
    }

    pub fn numbers(&self) -> FxHashMap<Identity, usize> {
        self.by_identity.clone()
    }

    pub fn image(&mut self, image: HostImage) -> usize {
        self.images.iter().position(|&other| other == image).unwrap_or_else(|| {
            self.images.push(image);
            self.images.len() - 1
        })
    }

    pub fn places(&self) -> (Buffers, Vec<Place>) {
        let mut buffers = Buffers::default();
        buffers.images.clone_from(&self.images);
        let places =
            self.entries.iter().map(|it| it.storage.place(it.usage, &mut buffers)).collect();
        (buffers, places)
    }

    pub fn blocks(&self) -> Arc<[Arc<Block>]> {
        self.entries.iter().filter_map(|it| it.storage.memory.block().cloned()).collect()
    }

    /// The outputs of other batches that a graph needs, and that have not been submitted.
    pub fn missing(&self, graph: &Graph) -> Vec<Arc<Storage>> {
        let is_missing = |it: &&Entry| !it.is_output && !it.storage.is_computed();
        if !self.entries.iter().any(|it| is_missing(&it)) {
            return Vec::new();
        }
        let used = graph.used_regions().into_iter().filter_map(|region| self.entry(region.slot));
        used.filter(is_missing).map(|it| it.storage.clone()).collect()
    }

    /// Makes an output that the graph reads before it writes it count as an input.
    pub fn demote_outputs_read_early(&mut self, graph: &Graph) {
        let mut is_written = vec![false; self.entries.len()];
        for node in &graph.nodes {
            match node.kind {
                Kind::Write { to: Region { slot: Slot::Tensor(slot), .. }, .. } => {
                    is_written[slot] = true
                }
                Kind::Input(Region { slot: Slot::Tensor(slot), .. }) => {
                    self.entries[slot].is_output &= is_written[slot]
                }
                _ => {}
            }
        }
    }

    pub fn output_blocks(&self) -> Vec<Arc<Block>> {
        self.entries
            .iter()
            .filter(|it| it.is_output)
            .filter_map(|it| it.storage.memory.block().cloned())
            .collect()
    }

    /// The batch's own outputs that a graph writes.
    pub fn outputs<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = &'a Arc<Storage>> {
        let written = graph.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Write { to, .. } => self.entry(to.slot),
            _ => None,
        });
        written.filter(|it| it.is_output).map(|it| &it.storage)
    }

    fn entry(&self, slot: Slot) -> Option<&Entry> {
        let Slot::Tensor(slot) = slot else { return None };
        Some(&self.entries[slot])
    }
}
