//! Turns a batch's graph into a plan: plain data that names slots, not Vulkan objects.
//!
//! The logical half (`homes`, `lower`) decides which results exist in memory and fuses the rest.
//! The binding half (`emitter` and what it calls) fits each write to the device's limits and picks
//! its kernel. `scratch` and `barriers` then go over the finished list of commands.

mod barriers;
mod check;
mod command;
mod emitter;
mod explain;
mod graph;
mod homes;
mod job;
mod kernel;
mod lower;
mod moves;
mod readers;
mod room;
mod scatter;
mod scratch;
#[cfg(test)]
mod tests;
mod texels;
mod tiles;
mod transfer;
mod window;

pub use check::Check;
pub use command::{Binding, Command, CopyRegion, Dispatch};
pub use graph::{Graph, Id, Kind, Reduction, Step};
pub use kernel::{Kernel, OVERFLOW_BYTES, PUSHED_WORDS, Shader};

use crate::profile::{Limits, Tuning};
use emitter::Emitter;

#[derive(Debug, Default)]
pub struct Plan {
    pub commands: Vec<Command>,
    /// The bytes of each [`Slot::Scratch`](crate::map::Slot::Scratch).
    pub scratch: Vec<u64>,
    /// Check `i` leaves its verdict `i * Check::STRIDE` bytes into the verdicts' slot.
    pub checks: Vec<Check>,
    /// What the commands are for, if the settings asked.
    pub notes: Vec<explain::Note>,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub limits: Limits,
    pub tuning: Tuning,
    /// Without this, every op's result goes to memory.
    pub fuses: bool,
    pub takes_notes: bool,
}

/// What a batch costs on the device, apart from uploads and downloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Compute dispatches.
    pub dispatches: usize,
    /// Copy and fill commands.
    pub transfers: usize,
    /// Barriers between those commands.
    pub barriers: usize,
    /// The peak memory that is neither input nor output.
    pub scratch_bytes: u64,
}

impl Plan {
    /// `tensor_bytes` has the size of each [`Slot::Tensor`](crate::map::Slot::Tensor).
    pub fn new(graph: &Graph, tensor_bytes: &[u64], settings: Settings) -> Self {
        let mut emitter = Emitter::new(tensor_bytes, settings.limits, settings.tuning);
        lower::lower(graph, &mut emitter, settings);
        let mut plan = emitter.plan;
        scratch::share(&mut plan);
        plan.commands = barriers::place(plan.commands);
        plan
    }

    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.commands.iter().filter_map(|command| match command {
            Command::Dispatch(dispatch) => Some(dispatch),
            _ => None,
        })
    }

    pub fn stats(&self) -> Stats {
        let verdicts = self.checks.len() as u64 * Check::STRIDE;
        let mut stats = Stats {
            scratch_bytes: self.scratch.iter().sum::<u64>() + verdicts,
            ..Stats::default()
        };
        for command in &self.commands {
            match command {
                Command::Dispatch(dispatch) => {
                    stats.dispatches += 1;
                    stats.scratch_bytes += size_of_val(dispatch.overflow()) as u64;
                }
                Command::Copy { .. } | Command::Fill { .. } => stats.transfers += 1,
                Command::Barrier => stats.barriers += 1,
            }
        }
        stats
    }
}
