//! Filling a new tensor from the host, by the shortest way that the device has.

use std::sync::Arc;

use ash::vk;

use super::memory::Purpose;
use super::queue::Queue;
use super::staging::PART_BYTES;
use super::{Block, Resources, Runtime};
use crate::plan::{Area, CopyRegion};
use crate::types::{Error, Result};

/// Up to this size even weights go in one submission that nothing waits for, which is faster than a round trip.
const SMALL_BYTES: u64 = 1 << 20;

impl Runtime {
    /// Gives `fill` each part of a new block's first `len` bytes in turn, with its offset. Those may still be on their
    /// way when this returns, but arrive before any later submission.
    pub fn upload<E: From<Error>>(
        &self,
        to: &Arc<Block>,
        len: u64,
        may_map: bool,
        mut fill: impl FnMut(u64, &mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if len == 0 {
            return Ok(());
        }
        // Whether an upload works must not depend on the kind of memory.
        self.queue.check_exists()?;
        if may_map && to.is_coherent() {
            // SAFETY: the block is new.
            return unsafe { to.fill(len, |bytes| fill(0, bytes)) };
        }
        // Other uploads may be part of a frame, and never wait if they fit one part.
        let small = if to.holds_weights() { SMALL_BYTES } else { PART_BYTES as u64 };
        let apart = self.transfers.as_ref().filter(|_| len > small);
        // The last part's copy is waited for there, so it should be a small share.
        let part_bytes = apart.map_or(PART_BYTES as u64, |_| {
            (len / 8).next_power_of_two().clamp(SMALL_BYTES, PART_BYTES as u64)
        });
        let (queue, mut in_flight) = (apart.unwrap_or(&self.queue), None);
        for offset in (0..len).step_by(part_bytes as usize) {
            let size = part_bytes.min(len - offset);
            self.queue.retire()?;
            let staged = Arc::new(self.allocate_for(Purpose::ToDevice, size)?);
            // SAFETY: the block is new.
            unsafe { staged.fill(size, |bytes| fill(offset, bytes)) }?;
            let region = CopyRegion { from: staged.offset, to: to.offset + offset, size };
            let blocks = [staged, to.clone()];
            let serial = match apart {
                Some(queue) => self.copy_apart(queue, blocks, region)?,
                None => self.copy(&blocks, Area::Buffer(1), region)?.serial(),
            };
            if let Some(earlier) = std::mem::replace(&mut in_flight, serial) {
                self.finish_part(queue, earlier)?;
            }
        }
        // Nothing else orders another queue's work before the next submission.
        let last = in_flight.filter(|_| apart.is_some());
        Ok(last.map_or(Ok(()), |last| self.finish_part(queue, last))?)
    }

    fn finish_part(&self, queue: &Queue, serial: u64) -> Result<()> {
        let finished = queue.wait(serial, self.timeout)?;
        self.device.instance.reports.check()?;
        finished.then_some(()).ok_or(Error::TimedOut)
    }

    /// A copy with no barrier, on a queue that only transfers.
    fn copy_apart(
        &self,
        queue: &Queue,
        blocks: [Arc<Block>; 2],
        CopyRegion { from, to, size }: CopyRegion,
    ) -> Result<Option<u64>> {
        let mut commands = queue.spare_command_buffer()?;
        commands.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, |raw, _| {
            let region = vk::BufferCopy { src_offset: from, dst_offset: to, size };
            let [from, to] = blocks.each_ref().map(|block| block.buffer());
            // SAFETY: the region lies inside both blocks, which no other work uses and the queue will hold.
            unsafe { self.device.raw.cmd_copy_buffer(raw, from, to, &[region]) };
            Ok(())
        })?;
        commands.reset_fence()?;
        let resources = Resources { tensors: blocks.into(), ..Resources::default() };
        queue.submit(Arc::new(commands), resources)
    }
}
