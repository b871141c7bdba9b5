//! The tensors and images of a batch, numbered as its graph names them.

use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;

use crate::api::Tensor;
use crate::api::tensor::{Identity, Storage};
use crate::graph::{Graph, NodeKind};
use crate::map::{Slot, View};
use crate::plan::TensorSlot;
use crate::types::{Fault, Result};
use crate::vulkan::{Block, Buffers, LentImage};

#[derive(Clone)]
struct Entry {
    storage: Arc<Storage>,
    /// Whether the batch made it for an output.
    is_output: bool,
    usage: vk::BufferUsageFlags,
}

#[derive(Clone, Default)]
pub struct TensorTable {
    /// One for each [`Slot::Tensor`].
    entries: Vec<Entry>,
    by_identity: FxHashMap<Identity, usize>,
    pub images: Vec<LentImage>,
}

impl TensorTable {
    pub fn view(&mut self, tensor: &Tensor, is_output: bool) -> View {
        let usage = tensor.storage.memory.usage();
        let slot = *self.by_identity.entry(tensor.storage.identity()).or_insert_with(|| {
            self.entries.push(Entry { storage: tensor.storage.clone(), is_output, usage });
            self.entries.len() - 1
        });
        // A host may have described one handle in several ways.
        self.entries[slot].usage &= usage;
        tensor.view(Slot::Tensor(slot))
    }

    pub fn find(&self, tensor: &Tensor) -> Option<View> {
        let slot = self.by_identity.get(&tensor.storage.identity())?;
        Some(tensor.view(Slot::Tensor(*slot)))
    }

    pub fn numbers(&self) -> FxHashMap<Identity, usize> {
        self.by_identity.clone()
    }

    /// The number of an image, and that of its subresource.
    pub fn image(&mut self, image: &LentImage) -> (usize, usize) {
        let number = self.images.iter().position(|other| other.is(image)).unwrap_or_else(|| {
            self.images.push(image.clone());
            self.images.len() - 1
        });
        (number, self.subresource(number))
    }

    pub fn subresource(&self, image: usize) -> usize {
        self.images
            .iter()
            .position(|other| other.is_same_subresource(&self.images[image]))
            .unwrap_or(image)
    }

    /// Refuses a graph that uses an image against its stated usage or outside its bounds, or if it `runs`, a placeholder.
    pub fn check_images(&self, graph: &Graph, runs: bool) -> Result<(), Fault> {
        graph.images.iter().try_for_each(|own| {
            let image = &self.images[own.rectangle.image];
            if runs && image.placeholder.is_some() {
                return Err(Fault::PlaceholderImage);
            }
            image.check_use(own.way, own.layouts)?;
            image.host.check_rectangle(&own.rectangle)
        })
    }

    pub fn slots(&self) -> (Buffers, Vec<TensorSlot>) {
        let mut buffers = Buffers::default();
        if !self.images.is_empty() {
            buffers.images = self.images[..].into();
        }
        let places = self
            .entries
            .iter()
            .map(|entry| entry.storage.slot(entry.usage, &mut buffers))
            .collect();
        (buffers, places)
    }

    pub fn blocks(&self) -> Arc<[Arc<Block>]> {
        self.entries.iter().filter_map(|entry| entry.storage.memory.block().cloned()).collect()
    }

    /// The outputs of other batches that a graph needs, and that have not been submitted.
    pub fn missing(&self, graph: &Graph) -> Vec<Arc<Storage>> {
        let is_missing = |entry: &&Entry| !entry.is_output && !entry.storage.is_computed();
        if !self.entries.iter().any(|entry| is_missing(&entry)) {
            return Vec::new();
        }
        let used = graph.used_views().into_iter().filter_map(|(view, _)| self.entry(view.slot));
        used.filter(is_missing).map(|entry| entry.storage.clone()).collect()
    }

    /// A substitution can make the graph read an output before it writes it. That one then counts as an input.
    pub fn demote_outputs_read_early(&mut self, graph: &Graph) {
        let mut is_written = vec![false; self.entries.len()];
        for node in &graph.nodes {
            match node.kind {
                NodeKind::Store { to: View { slot: Slot::Tensor(slot), .. }, .. } => {
                    is_written[slot] = true
                }
                NodeKind::Input(View { slot: Slot::Tensor(slot), .. }) => {
                    self.entries[slot].is_output &= is_written[slot]
                }
                _ => {}
            }
        }
    }

    pub fn output_blocks(&self) -> Vec<Arc<Block>> {
        let outputs = self.entries.iter().filter(|entry| entry.is_output);
        outputs.filter_map(|entry| entry.storage.memory.block().cloned()).collect()
    }

    /// The batch's own outputs that a graph writes.
    pub fn outputs<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = &'a Arc<Storage>> {
        let written = graph.nodes.iter().filter_map(|node| match &node.kind {
            NodeKind::Store { to, .. } => self.entry(to.slot),
            _ => None,
        });
        written.filter(|entry| entry.is_output).map(|entry| &entry.storage)
    }

    fn entry(&self, slot: Slot) -> Option<&Entry> {
        let Slot::Tensor(slot) = slot else { return None };
        Some(&self.entries[slot])
    }
}
