//! A plan as text, for people.

use std::ffi::CString;
use std::fmt;

use super::{Area, Binding, Command, Plan, Step};

/// What some commands are for.
#[derive(Clone, Debug)]
pub struct Note {
    pub steps: Vec<Step>,
    /// The bytes that they move, or `None` if they check indices or run the caller's kernel.
    pub bytes: Option<usize>,
}

/// A label for each command that has notes.
pub fn labels(notes: &[Note], purposes: &[Vec<usize>]) -> Vec<Option<CString>> {
    let label = |purpose: &Vec<usize>| {
        let text = match purpose[..] {
            [] => return None,
            [only] => notes.get(only)?.to_string(),
            [first, ..] => format!("{}, and {} more", notes.get(first)?, purpose.len() - 1),
        };
        CString::new(text).ok()
    };
    purposes.iter().map(label).collect()
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = &[][..];
        for (command, notes) in self.commands.iter().zip(&self.purposes) {
            if !notes.is_empty() && notes != shown {
                notes.iter().try_for_each(|&note| writeln!(f, "{}", self.notes[note]))?;
                shown = notes;
            }
            writeln!(f, "  {command}")?;
        }
        let stats = self.report.stats;
        writeln!(
            f,
            "dispatches: {}, transfers: {}, barriers: {}, scratch: {} bytes",
            stats.dispatches, stats.transfers, stats.barriers, stats.scratch_bytes
        )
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
        match self.bytes {
            Some(bytes) => write!(f, ": moves {bytes} bytes"),
            None if self.steps.iter().all(|step| step.op == "dispatch") => Ok(()),
            None => write!(f, ": checks its indices"),
        }
    }
}

impl fmt::Display for Command<Area> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => return write!(f, "barrier"),
            Self::Timestamp(_) => write!(f, "timestamp")?,
            Self::Call(call) => {
                write!(f, "dispatch of your kernel, workgroups: {:?}", call.workgroups)?
            }
            Self::Image(copy) if copy.texels.writes => write!(f, "copy from image {}", copy.image)?,
            Self::Image(copy) => write!(f, "copy to image {}", copy.image)?,
            Self::Fill { .. } => write!(f, "fill")?,
            Self::Copy { regions, .. } => write!(f, "copy, regions: {}", regions.len())?,
            Self::Dispatch(dispatch) => {
                let [x, y] = dispatch.workgroups;
                write!(
                    f,
                    "dispatch {}, workgroups: {}",
                    dispatch.kernel.shader.name(),
                    u64::from(x) * u64::from(y)
                )?;
            }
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
            Area::Inbox | Area::Outbox => write!(f, "{access} staging")?,
        }
        write!(f, " [{}..{}]", self.offset, self.end())
    }
}
