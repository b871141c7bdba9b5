//! The memory and kernels that a plan runs on.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;

use super::memory::{Block, Purpose};
use super::pipelines::Pipeline;
use crate::plan::Place;

/// The buffer of each [`Area::Buffer`](crate::plan::Area::Buffer). It keeps none of them alive.
#[derive(Clone, Default)]
pub struct Buffers(pub(super) Vec<vk::Buffer>);

impl Buffers {
    /// Numbers the buffers of some blocks, each with the bytes that are in use, and says where each lies.
    pub fn of<'a>(blocks: impl Iterator<Item = (&'a Block, u64)>) -> (Self, Vec<Place>) {
        let (mut buffers, mut numbers) = (Vec::new(), HashMap::new());
        let place = |(block, bytes): (&Block, u64)| {
            let buffer = *numbers.entry(block.buffer()).or_insert_with(|| {
                buffers.push(block.buffer());
                buffers.len() - 1
            });
            let is_staging = matches!(block.purpose, Purpose::ToDevice | Purpose::ToHost);
            Place { buffer, offset: block.offset, bytes, is_staging }
        };
        let places = blocks.map(place).collect();
        (Self(buffers), places)
    }
}

/// What a run holds until it has finished. It is cheap to clone.
#[derive(Clone, Default)]
#[allow(dead_code, reason = "some fields only keep memory alive")]
pub struct Resources {
    /// Between them, these have a block of each tensor slot.
    pub tensors: Arc<[Arc<Block>]>,
    pub substitutes: Vec<Arc<Block>>,
    /// A block for each of the plan's scratch areas.
    pub scratch: Arc<[Block]>,
    /// The caller's kernels.
    pub kernels: Arc<[Arc<Pipeline>]>,
}
