//! A plan as text, for people.

use std::ffi::CString;
use std::fmt;

use super::{Area, Plan, Stats};
use crate::graph::{Evaluator, Expr};
use crate::plan::fuse::{Note, NoteKind};
use crate::plan::ir::Binding;
use crate::plan::kernels::Command;

/// A label for each command that has notes.
pub fn labels(notes: &[Note], notes_by_command: &[Vec<usize>]) -> Vec<Option<CString>> {
    let label = |own: &Vec<usize>| {
        let text = match own[..] {
            [] => return None,
            [only] => notes.get(only)?.to_string(),
            [first, ..] => format!("{}, and {} more", notes.get(first)?, own.len() - 1),
        };
        CString::new(text).ok()
    };
    notes_by_command.iter().map(label).collect()
}

impl Plan {
    /// Makes the text show the bytes and workgroups of one run, where the host knows them. The plan can then no longer run.
    pub fn show_lengths(&mut self, lengths: &[usize]) {
        let (values, mut words) = (self.values.at(lengths), self.parameters.words.clone());
        let word_at = |offset: u64| (offset - self.parameters.offset) as usize / 4;
        self.values
            .uploaded
            .iter()
            .for_each(|&(offset, register)| words[word_at(offset)] = values[register] as u32);
        for command in &mut self.commands {
            let Some(grid) = command.grid().filter(|grid| grid.slot == Area::Upload) else {
                continue;
            };
            let grid = &words[word_at(grid.offset)..];
            match command {
                Command::Dispatch(own) => own.workgroups.copy_from_slice(&grid[..2]),
                Command::UserDispatch(own) => own.workgroups.copy_from_slice(&grid[..3]),
                _ => {}
            }
        }
        for note in &mut self.notes {
            if let NoteKind::Moves { bytes } | NoteKind::CopiesOperand { bytes } = &mut note.kind
                && !bytes.is_on_device()
            {
                let mut evaluator = Evaluator::default();
                let register = evaluator.add(bytes);
                *bytes = evaluator.run(lengths, &[])[register].into();
            }
        }
    }
}

/// A number of bytes, which may follow a length.
fn amount(bytes: &Expr) -> String {
    bytes.fixed().map_or_else(|| format!("up to {}", bytes.range()[1]), |bytes| bytes.to_string())
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = &[][..];
        for (command, notes) in self.commands.iter().zip(&self.notes_by_command) {
            if !notes.is_empty() && notes != shown {
                notes.iter().try_for_each(|&note| writeln!(f, "{}", self.notes[note]))?;
                shown = notes;
            }
            writeln!(f, "  {command}")?;
        }
        let Stats { dispatches, transfers, barriers, scratch_bytes } = self.report.stats;
        write!(f, "dispatches: {dispatches}, transfers: {transfers}, barriers: {barriers}, ")?;
        writeln!(f, "scratch: {scratch_bytes} bytes")
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps: Vec<_> =
            self.steps.iter().map(|step| format!("{} {}", step.index, step.op)).collect();
        match &steps[..] {
            [] => write!(f, "copy of a tensor")?,
            [step] => write!(f, "step {step}")?,
            steps => write!(f, "fused steps {}", steps.join(", "))?,
        }
        match &self.kind {
            NoteKind::Moves { bytes } => write!(f, ": moves {} bytes", amount(bytes)),
            NoteKind::RunsRoutine => Ok(()),
            NoteKind::ChecksIndices => write!(f, ": checks its indices"),
            NoteKind::CopiesOperand { bytes } => {
                write!(f, ": copies {} bytes for your kernel", amount(bytes))
            }
            NoteKind::RunsUserKernel(name) => {
                name.iter().try_for_each(|name| write!(f, ": {name}"))
            }
        }
    }
}

impl fmt::Display for Command<Area> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => return write!(f, "barrier"),
            Self::Timestamp(_) => write!(f, "timestamp")?,
            Self::UserDispatch(call) => {
                write!(f, "dispatch of your kernel, workgroups: {:?}", call.workgroups)?
            }
            Self::ImageCopy(..) => write!(f, "copy")?,
            Self::ImageBarrier(own) => write!(f, "barrier of image {}", own.image)?,
            Self::Fill { .. } => write!(f, "fill")?,
            Self::Copy { regions, .. } => write!(f, "copy, regions: {}", regions.len())?,
            Self::Dispatch(dispatch) => {
                let [x, y] = dispatch.workgroups.map(u64::from);
                write!(f, "dispatch {}, workgroups: {}", dispatch.pipeline.shader.name(), x * y)?;
            }
        }
        if self.grid().is_some_and(|grid| grid.slot == Area::Lengths) {
            write!(f, " at most, as the device's lengths say")?;
        }
        for own in self.images() {
            write!(
                f,
                ", {} image {}",
                if own.way.writes() { "writes" } else { "reads" },
                own.image
            )?;
        }
        self.bindings().try_for_each(|binding| write!(f, ", {binding}"))
    }
}

impl fmt::Display for Binding<Area> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = if self.writes { "writes" } else { "reads" };
        match self.slot {
            Area::Buffer(buffer) => write!(f, "{access} buffer {buffer}")?,
            Area::Scratch(scratch) => write!(f, "{access} scratch {scratch}")?,
            Area::Verdicts => write!(f, "{access} verdicts")?,
            Area::Lengths => write!(f, "{access} lengths")?,
            Area::Upload | Area::Readback => write!(f, "{access} staging")?,
        }
        write!(f, " [{}..{}]", self.offset, self.end())
    }
}
