//! The last pass: [`Tasks`] to a [`Plan`].
//!
//! Tasks are sorted into levels, scratch is laid out by the levels that use it, each level's tasks are merged
//! into as few commands as pays, and barriers go between the levels.

mod barriers;
mod copies;
mod deferred;
mod explain;
mod image_layouts;
mod levels;
mod merge;
mod placement;
mod report;
mod reservation;
mod run_values;
mod scratch;

use std::ffi::CString;
use std::ops::Range;
use std::sync::Arc;

use levels::Level;
use merge::{Merger, Noted};
pub use placement::Area;
use placement::{Placement, UploadedWords};
pub use report::{Report, Stats};
pub use reservation::Reservation;
pub use run_values::{LateValues, RunValues};

use crate::graph::{Graph, ImageUse, KernelCall};
use crate::plan::fuse::{Note, NoteId};
use crate::plan::ir::Binding;
use crate::plan::kernels::{Command, PipelineKey, Target, Tasks};
use crate::plan::split::Verdict;
use crate::types::{Fault, MAX_ALIGNMENT};

/// Commands over numbered areas of memory. It is plain data, and names no Vulkan object.
#[derive(Debug, Default)]
pub struct Plan {
    pub commands: Vec<Command<Area>>,
    /// The bytes of each [`Area::Scratch`].
    pub scratch: Vec<u64>,
    /// Where each variable lies in the upload buffer.
    pub variables: Vec<Range<u64>>,
    pub parameters: UploadedWords,
    pub values: Arc<RunValues>,
    pub readback_bytes: u64,
    /// The bytes of [`Area::Lengths`].
    pub lengths_bytes: u64,
    pub images: Vec<ImageUse>,
    pub report: Arc<Report>,
    /// A debugger's label for each command, if notes were taken.
    pub labels: Vec<Option<CString>>,
    notes: Vec<Note>,
    notes_by_command: Vec<Vec<NoteId>>,
}

pub fn schedule(
    tasks: Tasks,
    graph: &Graph,
    reserved: Option<&Reservation>,
    target: &Target,
) -> Plan {
    let Tasks { list, notes, verdicts } = tasks;
    let (slots, options) = (&*target.slots, target.options);
    let (levels, lifetimes) = levels::sort(list, options.takes_times || reserved.is_some(), target);
    let scratch = reserved.and_then(|reserved| reserved.place(slots, &lifetimes, options));
    let scratch = scratch.unwrap_or_else(|| scratch::lay_out(&slots.scratch, &lifetimes, options));
    let (words, offset) = (slots.words.take(), slots.variables.bytes());
    let mut parameters = UploadedWords { offset, words: Vec::new() };
    for on_host in words.groups.iter().take(1) {
        parameters.words.resize(on_host.bytes as usize / 4, 0);
        on_host
            .words
            .iter()
            .for_each(|(at, word)| parameters.words[*at] = word.fixed().unwrap_or(0) as u32);
    }
    let loaded_bytes = 4 * graph.followed.loaded as u64;
    let (mut word_starts, mut lengths_bytes) = (Vec::new(), 0);
    for (number, group) in words.groups.iter().enumerate().filter(|_| words.groups.len() > 1) {
        word_starts.push(lengths_bytes);
        let bytes = if number == 0 { loaded_bytes.max(4) } else { group.bound_bytes };
        lengths_bytes += bytes.next_multiple_of(MAX_ALIGNMENT);
    }
    let mut merger = Merger {
        target,
        placement: Placement { slots, scratch: &scratch, word_starts },
        parameters,
    };
    let (commands, timed) = sequence(levels, &mut merger);
    let commands = image_layouts::add_barriers(commands, &slots.images);
    let (commands, notes_by_command): (Vec<_>, Vec<_>) = commands.into_iter().unzip();
    let parameters = merger.parameters;

    let mut readback = slots.readback.clone();
    let timestamps = readback.add(if timed.is_empty() { 0 } else { 8 * (timed.len() as u64 + 1) });
    let scratch_bytes = scratch.sizes.iter().sum::<u64>()
        + (parameters.end() - parameters.offset)
        + verdicts.len() as u64 * Verdict::SPACING
        + lengths_bytes;
    let loaded = readback.add(loaded_bytes);
    let report = Report {
        stats: Stats::of(&commands, scratch_bytes),
        verdicts,
        downloads: graph.downloads.iter().cloned().zip(readback.0.iter().cloned()).collect(),
        timed: timed.into_iter().map(|at| (notes[at].steps.clone(), notes[at].kernel())).collect(),
        timestamps: readback.0[timestamps].clone(),
        late: LateValues::new(&graph.followed, readback.0[loaded].clone()),
    };
    let pushed = commands.iter().flat_map(|command| match command {
        Command::UserDispatch(call) => &call.pushed_values[..],
        _ => &[],
    });
    let values = Arc::new(RunValues::new(words, graph, offset, pushed.map(|own| own.1).collect()));
    Plan {
        commands,
        scratch: scratch.sizes,
        variables: slots.variables.0.clone(),
        parameters,
        values,
        readback_bytes: readback.bytes(),
        lengths_bytes,
        images: slots.images.clone(),
        report: Arc::new(report),
        labels: explain::labels(&notes, if options.takes_notes { &notes_by_command } else { &[] }),
        notes,
        notes_by_command,
    }
}

/// The commands of all levels. With timestamps, also the note that runs after each timestamp but the last.
fn sequence(levels: Vec<Level>, merger: &mut Merger) -> (Vec<Noted>, Vec<NoteId>) {
    let (mut commands, mut timed) = (Vec::<Noted>::new(), Vec::new());
    let timestamp = |timed: &[NoteId]| (Command::Timestamp(timed.len() as u32), Vec::new());
    for (at, level) in levels.into_iter().enumerate() {
        let note = level[0].1;
        if merger.target.options.takes_times && timed.last() != Some(&note) {
            commands.push(timestamp(&timed));
            timed.push(note);
        }
        if at > 0 {
            commands.push((Command::Barrier, Vec::new()));
        }
        commands.extend(barriers::separate(merger.merge(level)));
    }
    if !timed.is_empty() {
        commands.push(timestamp(&timed));
    }
    (commands, timed)
}

impl Plan {
    /// A plan of commands that need nothing but buffers.
    pub fn of(commands: Vec<Command<Area>>) -> Self {
        Self { commands, ..Self::default() }
    }

    /// Refuses a plan that copies an operand of a caller's kernel against its options.
    pub fn check_copies(&self) -> Result<(), Fault> {
        let first = self.user_dispatches().filter_map(|call| call.forbidden_copy).min();
        first.map_or(Ok(()), |(step, operand)| Err(Fault::OperandCopied { step, operand }))
    }

    pub fn passes_addresses(&self) -> bool {
        self.user_dispatches().any(|call| call.passings.iter().any(|own| own.is_by_address))
    }

    pub fn user_dispatches(&self) -> impl Iterator<Item = &KernelCall<Binding<Area>>> {
        self.commands.iter().filter_map(|command| match command {
            Command::UserDispatch(call) => Some(call),
            _ => None,
        })
    }

    /// The pipeline of each dispatch of our own kernels.
    pub fn pipelines(&self) -> impl Iterator<Item = &PipelineKey> {
        self.commands.iter().filter_map(Command::pipeline)
    }
}
