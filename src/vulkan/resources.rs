//! The memory and kernels that a plan runs on.

use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;

use super::{Block, LentImage, Pipeline, Semaphores};

/// The handles that a plan's numbers stand for. It keeps only our views of the images alive.
#[derive(Clone, Default)]
pub struct Buffers {
    /// Each [`Area::Buffer`](crate::plan::Area::Buffer), and whether it is staging memory.
    pub(super) tensors: Vec<vk::Buffer>,
    pub(super) is_staging: Vec<bool>,
    numbers: FxHashMap<vk::Buffer, usize>,
    /// The buffer and offset of each [`Area::Scratch`](crate::plan::Area::Scratch).
    pub scratch: Vec<(vk::Buffer, u64)>,
    /// Whether that is the caller's memory.
    pub scratch_is_given: bool,
    pub images: Arc<[LentImage]>,
}

impl Buffers {
    /// The number of a buffer that holds tensors.
    pub fn number(&mut self, buffer: vk::Buffer, is_staging: bool) -> usize {
        *self.numbers.entry(buffer).or_insert_with(|| {
            self.tensors.push(buffer);
            self.is_staging.push(is_staging);
            self.tensors.len() - 1
        })
    }
}

/// What a run holds until it has finished. It is cheap to clone.
#[derive(Clone, Default)]
#[allow(dead_code, reason = "some fields only keep memory alive")]
pub struct Resources {
    /// The blocks of the batch's own tensors, and of those that the run was given in their place.
    pub tensors: Arc<[Arc<Block>]>,
    pub substitutes: Vec<Arc<Block>>,
    /// A block for each of the plan's scratch areas, unless the caller gave those.
    pub scratch: Arc<[Block]>,
    pub images: Arc<[LentImage]>,
    /// The caller's kernels.
    pub kernels: Arc<[Arc<Pipeline>]>,
    pub semaphores: Semaphores,
}
