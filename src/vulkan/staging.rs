//! Uploads and downloads, through a bounded amount of host-visible memory.

use std::sync::Arc;
use std::time::Duration;

use super::memory::Block;
use super::runtime::{Runtime, Ticket};
use crate::Result;
use crate::map::Slot;
use crate::plan::{Binding, Command, CopyRegion, Plan};

/// Two pieces are in use at a time: the host works on one while the device copies the other.
const PIECE_BYTES: usize = 8 << 20;

impl Runtime {
    /// Returns once `data` has been read, which may be before it has all arrived.
    pub fn upload(&self, data: &[u8], to: &Arc<Block>) -> Result<()> {
        let mut in_flight = None;
        for (piece, offset) in data.chunks(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)) {
            let size = piece.len() as u64;
            let mut staging = self.allocate_in(&self.to_device, size)?;
            staging.bytes_mut()[..piece.len()].copy_from_slice(piece);
            let ticket = self.copy(
                Arc::new(staging),
                to.clone(),
                CopyRegion { from: 0, to: offset, size },
                false,
            )?;
            if let Some(earlier) = in_flight.replace(ticket) {
                self.finish(&earlier)?;
            }
        }
        Ok(())
    }

    pub fn download(&self, from: &Arc<Block>, offset: u64, data: &mut [u8]) -> Result<()> {
        let receive = |(ticket, staging, piece): (Ticket, Arc<Block>, &mut [u8])| {
            self.finish(&ticket)?;
            // SAFETY: the one submission that writes this block has finished, and released it to the host.
            piece.copy_from_slice(&unsafe { staging.bytes() }[..piece.len()]);
            Ok(())
        };
        let mut in_flight = None;
        for (piece, offset) in data.chunks_mut(PIECE_BYTES).zip((offset..).step_by(PIECE_BYTES)) {
            let size = piece.len() as u64;
            let staging = Arc::new(self.allocate_in(&self.to_host, size)?);
            let ticket = self.copy(
                from.clone(),
                staging.clone(),
                CopyRegion { from: offset, to: 0, size },
                true,
            )?;
            in_flight.replace((ticket, staging, piece)).map_or(Ok(()), receive)?;
        }
        in_flight.map_or(Ok(()), receive)
    }

    fn copy(
        &self,
        from: Arc<Block>,
        to: Arc<Block>,
        region: CopyRegion,
        host_reads: bool,
    ) -> Result<Ticket> {
        let binding = |tensor, offset| Binding {
            slot: Slot::Tensor(tensor),
            offset,
            size: region.size,
            writes: false,
        };
        let copy = Command::Copy {
            from: binding(0, region.from),
            to: binding(1, region.to).for_writing(),
            regions: vec![region],
        };
        self.submit_with(
            &Plan { commands: vec![copy], ..Plan::default() },
            vec![from, to],
            host_reads,
        )
    }

    fn finish(&self, ticket: &Ticket) -> Result<()> {
        while self.wait(ticket, Duration::MAX)?.is_none() {}
        Ok(())
    }
}
