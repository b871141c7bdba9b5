//! Uploads and downloads, through a bounded amount of host-visible memory.

use std::sync::Arc;

use super::memory::{Block, Purpose};
use super::recorder::Bound;
use super::resources::{Buffers, Resources};
use super::runtime::{Runtime, Ticket};
use crate::Result;
use crate::plan::{Area, Binding, Command, CopyRegion, Plan};

/// Two pieces are in use at a time: the host works on one while the device copies the other.
const PIECE_BYTES: usize = 8 << 20;

impl Runtime {
    /// A copy of `data` that the device can read.
    pub fn stage(&self, data: &[u8]) -> Result<Arc<Block>> {
        self.queue.retire()?;
        let block = self.allocate_for(Purpose::ToDevice, data.len() as u64)?;
        // SAFETY: the block is new.
        unsafe { block.write(0, data) };
        Ok(Arc::new(block))
    }

    /// Returns once `data` has been read, which may be before it has all arrived.
    pub fn upload(&self, data: &[u8], to: &Arc<Block>) -> Result<()> {
        let mut in_flight = None;
        for (piece, offset) in data.chunks(PIECE_BYTES).zip((to.offset..).step_by(PIECE_BYTES)) {
            let staged = self.stage(piece)?;
            let region = CopyRegion { from: staged.offset, to: offset, size: piece.len() as u64 };
            let ticket = self.copy(&[staged, to.clone()], Area::Buffer(1), region)?;
            if let Some(earlier) = in_flight.replace(ticket) {
                self.finish(&earlier, |_| ())?;
            }
        }
        Ok(())
    }

    pub fn download(&self, from: &Arc<Block>, offset: u64, data: &mut [u8]) -> Result<()> {
        let receive = |(ticket, piece): (Ticket, &mut [u8])| {
            self.finish(&ticket, |outbox| piece.copy_from_slice(&outbox[..piece.len()]))
        };
        let mut in_flight = None;
        for (piece, offset) in data.chunks_mut(PIECE_BYTES).zip((offset..).step_by(PIECE_BYTES)) {
            let region = CopyRegion { from: from.offset + offset, to: 0, size: piece.len() as u64 };
            let ticket = self.copy(std::slice::from_ref(from), Area::Outbox, region)?;
            in_flight.replace((ticket, piece)).map_or(Ok(()), receive)?;
        }
        in_flight.map_or(Ok(()), receive)
    }

    /// Clears some blocks, if there is a queue.
    pub fn zero(&self, blocks: Vec<Arc<Block>>) -> Result<()> {
        if blocks.is_empty() || !self.queue.exists() {
            return Ok(());
        }
        let mut buffers = Buffers::default();
        let fill = |block: &Arc<Block>| {
            let slot = Area::Buffer(buffers.number(block.buffer(), false));
            Command::Fill {
                to: Binding { slot, offset: block.offset, size: block.size, writes: true },
                word: 0,
            }
        };
        let plan = Plan::of(blocks.iter().map(fill).collect());
        let resources = Resources { tensors: blocks.into(), ..Resources::default() };
        self.submit(
            Bound { plan: &plan, buffers: &buffers, resources: &resources },
            std::iter::empty(),
        )
        .map(drop)
    }

    /// Copies from the buffer of the first block.
    fn copy(&self, blocks: &[Arc<Block>], to: Area, region: CopyRegion) -> Result<Ticket> {
        let binding = |slot, offset| Binding { slot, offset, size: region.size, writes: false };
        let mut plan = Plan::of(vec![Command::Copy {
            from: binding(Area::Buffer(0), region.from),
            to: binding(to, region.to).for_writing(),
            regions: vec![region],
        }]);
        plan.outbox_bytes = if to == Area::Outbox { region.size } else { 0 };
        let mut buffers = Buffers::default();
        buffers.tensors = blocks.iter().map(|block| block.buffer()).collect();
        let resources = Resources { tensors: blocks.into(), ..Resources::default() };
        self.submit(
            Bound { plan: &plan, buffers: &buffers, resources: &resources },
            std::iter::empty(),
        )
    }
}
