//! What the host needs to know of a plan once it has run.

use std::ops::Range;
use std::sync::Arc;

use super::{Area, LateValues};
use crate::graph::Step;
use crate::plan::kernels::Command;
use crate::plan::split::Verdict;
use crate::types::{Result, Spec};

/// What a batch costs on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Compute dispatches.
    pub dispatches: usize,
    /// Copy and fill commands.
    pub transfers: usize,
    /// Barriers between those commands.
    pub barriers: usize,
    /// The peak memory that is neither input nor output: middle results, parameters and verdicts.
    pub scratch_bytes: u64,
}

impl Stats {
    pub(super) fn of(commands: &[Command<Area>], scratch_bytes: u64) -> Self {
        let mut stats = Self { scratch_bytes, ..Self::default() };
        for command in commands {
            match command {
                Command::Dispatch(_) | Command::UserDispatch(_) => stats.dispatches += 1,

                Command::Barrier => stats.barriers += 1,
                other => stats.transfers += usize::from(other.is_transfer()),
            }
        }
        stats
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub stats: Stats,
    pub verdicts: Vec<Verdict>,
    /// Each download at the bounds of the lengths that it follows, and where it lies in the readback buffer.
    pub downloads: Vec<(Spec, Range<u64>)>,
    /// The steps that run between each timestamp and the next, and the name of any kernel of the caller's.
    pub timed: Vec<(Vec<Step>, Option<Arc<str>>)>,
    /// Where the timestamps lie in the readback buffer, 8 bytes each.
    pub timestamps: Range<u64>,
    pub late: LateValues,
}

impl Report {
    /// The error of the earliest check that failed.
    pub fn verdict(&self, readback: &[u8]) -> Result<()> {
        let error = |verdict: &Verdict| {
            verdict.error(bytemuck::pod_read_unaligned(&readback[verdict.offset as usize..][..4]))
        };
        self.verdicts.iter().find_map(error).map_or(Ok(()), Err)
    }

    pub fn verdict_bytes(&self) -> u64 {
        self.verdicts.len() as u64 * Verdict::SPACING
    }

    pub fn timestamp_count(&self) -> u32 {
        (self.timestamps.end - self.timestamps.start) as u32 / 8
    }
}
