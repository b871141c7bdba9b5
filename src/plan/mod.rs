//! Turns a batch's graph into a plan: plain data that names areas of memory, not Vulkan objects.
//!
//! The logical half (`sinking`, `homes`, `lower`) decides which results exist in memory and fuses the rest.
//! The binding half fits each write to the device's limits (`emitter` and what it calls), orders the
//! tasks (`schedule`), lays out their memory (`scratch`, `placement`) and makes commands of them
//! (`merge`, `barriers`).

mod barriers;
mod check;
mod command;
mod emitter;
mod explain;
mod fallback;
mod graph;
mod history;
mod homes;
mod job;
mod kernel;
mod lower;
mod merge;
mod moves;
mod pixels;
mod placement;
mod readers;
mod report;
mod room;
mod runs;
mod scatter;
mod schedule;
mod scratch;
mod sinking;
mod squares;
mod substitute;
mod task;
#[cfg(test)]
mod tests;
mod texels;
mod tiles;
mod transfer;
mod window;

use std::ffi::CString;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use check::Check;
pub use command::{Area, Binding, Call, Command, CopyRegion, Dispatch, ImageCopy};
pub use fallback::general_kernels;
pub use graph::{Argument, Graph, Id, Kind, Reduction, Step};
pub use kernel::{Kernel, OVERFLOW_BYTES, PUSHED_WORDS, Shader};
pub use pixels::{Conversion, Pixels};
pub use placement::Place;
pub use report::{Report, Stats};
pub use substitute::Substitution;

use crate::profile::{Limits, Tuning};
use crate::spec::Spec;
use emitter::Emitter;
use merge::{Merger, Noted};
use placement::{Mailbox, Parameters, Placement};
use task::Task;

#[derive(Debug, Default)]
pub struct Plan {
    pub commands: Vec<Command<Area>>,
    /// The bytes of each [`Area::Scratch`].
    pub scratch: Vec<u64>,
    /// Where each variable lies in the inbox, and what follows them there.
    pub variables: Vec<Range<u64>>,
    pub parameters: Parameters,
    pub outbox_bytes: u64,
    pub report: Arc<Report>,
    /// What the commands are for, if the settings asked, and the notes of each command.
    notes: Vec<explain::Note>,
    purposes: Vec<Vec<usize>>,
    /// The same for a debugger, for each command.
    pub labels: Vec<Option<CString>>,
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub limits: Limits,
    pub tuning: Tuning,
    /// Without this, every op's result goes to memory.
    pub fuses: bool,
    /// Whether independent tasks may share a command.
    pub merges: bool,
    pub takes_notes: bool,
    /// Whether to run the steps one by one, between timestamps.
    pub takes_times: bool,
    /// Whether each piece of scratch is a buffer, and bindings start at 0 where they can.
    pub binds_whole_buffers: bool,
    /// Running tasks early keeps their scratch alive for longer. Once they have begun to use this much,
    /// later tasks wait for them, and can have the same memory.
    pub most_early_scratch: u64,
    /// Which kernels may be used, if not all. Those must include the [`general_kernels`].
    pub compiled: Option<&'a dyn Fn(&Kernel) -> bool>,
}

impl Plan {
    /// `tensors` says where each [`Slot::Tensor`](crate::map::Slot::Tensor) lies.
    pub fn new(graph: &Graph, tensors: &[Place], settings: Settings) -> Self {
        let sunk = graph.sunk();
        let graph = sunk.as_ref().unwrap_or(graph);
        let mut emitter = Emitter::new(graph, tensors, settings);
        lower::lower(graph, &mut emitter);
        let tasks = std::mem::take(&mut emitter.tasks);
        let schedule = schedule::schedule(tasks, &emitter);
        let scratch = scratch::lay_out(&emitter.scratch, &schedule.lifetimes, &settings);

        let inbox = Mailbox::of(graph.variables.iter().map(Spec::storage_bytes));
        let mut merger = Merger {
            emitter: &emitter,
            placement: Placement {
                tensors,
                scratch: &scratch,
                inbox: &inbox,
                outbox: &emitter.outbox,
            },
            parameters: Parameters { offset: inbox.bytes(), words: Vec::new() },
        };
        let (commands, timed) = sequence(schedule.levels, &mut merger, &settings);
        let (commands, purposes): (Vec<_>, Vec<_>) = commands.into_iter().unzip();
        let parameters = merger.parameters;

        let Emitter { mut outbox, checks, notes, .. } = emitter;
        let timestamps =
            outbox.add(if timed.is_empty() { 0 } else { 8 * (timed.len() as u64 + 1) });
        let scratch_bytes = scratch.sizes.iter().sum::<u64>()
            + (parameters.end() - parameters.offset)
            + checks.len() as u64 * placement::ALIGNMENT;
        let report = Report {
            stats: Stats::of(&commands, scratch_bytes),
            checks,
            downloads: graph.downloads.iter().cloned().zip(outbox.0.iter().cloned()).collect(),
            timed: timed.into_iter().map(|note| notes[note].steps.clone()).collect(),
            timestamps: outbox.0[timestamps].clone(),
        };
        Self {
            commands,
            scratch: scratch.sizes,
            variables: inbox.0,
            parameters,
            outbox_bytes: outbox.bytes(),
            report: Arc::new(report),
            labels: if settings.takes_notes {
                explain::labels(&notes, &purposes)
            } else {
                Vec::new()
            },
            notes,
            purposes,
        }
    }

    /// A plan of commands that need nothing but buffers.
    pub fn of(commands: Vec<Command<Area>>) -> Self {
        Self { commands, ..Self::default() }
    }

    /// Makes each copy of an image start from the layout that the one before it left. `identity` is
    /// equal for the numbers of one level and layer of one image.
    pub fn chain_image_layouts<K: Eq + Hash>(&mut self, identity: impl Fn(usize) -> K) {
        let mut layouts = FxHashMap::default();
        for command in &mut self.commands {
            if let Command::Image(ImageCopy { image, layouts: [before, after], .. }) = command {
                *before = layouts.insert(identity(*image), *after).unwrap_or(*before);
            }
        }
    }

    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch<Area>> {
        self.commands.iter().filter_map(|command| match command {
            Command::Dispatch(dispatch) => Some(dispatch),
            _ => None,
        })
    }
}

/// The commands of all levels, and the note that runs after each timestamp but the last.
fn sequence(
    levels: Vec<Vec<Task>>,
    merger: &mut Merger,
    settings: &Settings,
) -> (Vec<Noted>, Vec<usize>) {
    let (mut commands, mut timed) = (Vec::<Noted>::new(), Vec::new());
    let timestamp = |timed: &[usize]| (Command::Timestamp(timed.len() as u32), Vec::new());
    for (at, level) in levels.into_iter().enumerate() {
        if settings.takes_times && timed.last() != Some(&level[0].note) {
            commands.push(timestamp(&timed));
            timed.push(level[0].note);
        }
        if at > 0 {
            commands.push((Command::Barrier, Vec::new()));
        }
        let level = if settings.merges { merger.merge(level) } else { merger.keep_apart(level) };
        commands.extend(barriers::separate(level));
    }
    if !timed.is_empty() {
        commands.push(timestamp(&timed));
    }
    (commands, timed)
}
