//! Copies through staging memory.

use std::sync::Arc;

use super::memory::Purpose;
use super::{Block, BoundPlan, Buffers, Resources, Runtime, Ticket};
use crate::plan::{Area, Binding, Command, CopyRegion, Plan};
use crate::types::{Element, Error, Result};

/// Two parts are in use at a time: the host works on one while the device copies the other.
pub(super) const PART_BYTES: usize = 8 << 20;

impl Runtime {
    /// A copy of `data` that the device can read.
    pub fn stage(&self, data: &[u8]) -> Result<Arc<Block>> {
        self.queue.retire()?;
        let block = self.allocate_for(Purpose::ToDevice, data.len() as u64)?;
        // SAFETY: the block is new.
        unsafe { block.write(0, data) };
        Ok(Arc::new(block))
    }

    /// Fills `data` from `offset` in a block, as that is at one moment in the order of submission.
    pub fn download<T: Element>(
        &self,
        from: &Arc<Block>,
        offset: u64,
        data: &mut [T],
    ) -> Result<()> {
        let mut read = |part_bytes| self.download_in_parts(from, offset, data, part_bytes);
        // We cannot see what a host submits between two parts.
        if !self.is_guest() && read(PART_BYTES)? {
            return Ok(());
        }
        match read(usize::MAX) {
            Err(Error::OutOfMemory { .. }) if read(PART_BYTES)? => Ok(()),
            whole => whole.map(drop),
        }
    }

    /// Gives up, and returns false, if anything else is submitted between two parts.
    fn download_in_parts<T: Element>(
        &self,
        from: &Arc<Block>,
        offset: u64,
        data: &mut [T],
        part_bytes: usize,
    ) -> Result<bool> {
        let receive = |(ticket, part): (Ticket, &mut [T])| {
            self.finish(&ticket, |readback| T::copy_from_bytes(part, readback))
        };
        let (mut in_flight, mut offset) = (None::<(Ticket, _)>, from.offset + offset);
        for part in data.chunks_mut(part_bytes / size_of::<T>()) {
            let region = CopyRegion { from: offset, to: 0, size: size_of_val(part) as u64 };
            let ticket = self.copy(std::slice::from_ref(from), Area::Readback, region)?;
            if in_flight.as_ref().is_some_and(|(last, _)| !ticket.directly_follows(last)) {
                return Ok(false);
            }
            in_flight.replace((ticket, part)).map_or(Ok(()), receive)?;
            offset += region.size;
        }
        in_flight.map_or(Ok(()), receive).map(|()| true)
    }

    /// Clears some blocks, if there is a queue.
    pub fn zero(&self, blocks: Vec<Arc<Block>>) -> Result<()> {
        if blocks.is_empty() || !self.queue.exists() {
            return Ok(());
        }
        let fill = |(at, block): (usize, &Arc<Block>)| {
            let (offset, size) = (block.offset, block.size);
            Command::Fill {
                to: Binding { slot: Area::Buffer(at), offset, size, writes: true },
                word: 0,
            }
        };
        self.submit_on(&blocks, Plan::of(blocks.iter().enumerate().map(fill).collect())).map(drop)
    }

    /// Copies from the buffer of the first block.
    pub(super) fn copy(
        &self,
        blocks: &[Arc<Block>],
        to: Area,
        region: CopyRegion,
    ) -> Result<Ticket> {
        let binding = |slot, offset| Binding { slot, offset, size: region.size, writes: false };
        let mut plan = Plan::of(vec![Command::Copy {
            from: binding(Area::Buffer(0), region.from),
            to: binding(to, region.to).for_writing(),
            regions: vec![region],
        }]);
        plan.readback_bytes = if to == Area::Readback { region.size } else { 0 };
        self.submit_on(blocks, plan)
    }

    /// Runs a plan whose buffers are those of `blocks`, in order.
    fn submit_on(&self, blocks: &[Arc<Block>], plan: Plan) -> Result<Ticket> {
        let mut buffers = Buffers::default();
        buffers.tensors = blocks.iter().map(|block| block.buffer()).collect();
        let resources = Resources { tensors: blocks.into(), ..Resources::default() };
        let bound =
            BoundPlan { plan: &plan, buffers: &buffers, resources: &resources, values: &[] };
        self.submit(bound, std::iter::empty())
    }
}
