//! A plan as text, for people.

use std::fmt;

use super::{Binding, Command, Plan, Step};
use crate::map::Slot;

/// What the commands from `first_command` on do. Barriers are not counted.
#[derive(Debug)]
pub struct Note {
    pub first_command: usize,
    pub steps: Vec<Step>,
    /// The bytes that they move, or `None` if they check indices.
    pub bytes: Option<usize>,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut notes, mut count) = (self.notes.iter().peekable(), 0);
        for command in &self.commands {
            if !matches!(command, Command::Barrier) {
                if let Some(note) =
                    std::iter::from_fn(|| notes.next_if(|note| note.first_command <= count)).last()
                {
                    writeln!(f, "{note}")?;
                }
                count += 1;
            }
            writeln!(f, "  {command}")?;
        }
        let stats = self.stats();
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
            None => write!(f, ": checks its indices"),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => return write!(f, "barrier"),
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

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = if self.writes { "writes" } else { "reads" };
        match self.slot {
            Slot::Tensor(tensor) => write!(f, "{access} tensor {tensor}")?,
            Slot::Scratch(scratch) => write!(f, "{access} scratch {scratch}")?,
            Slot::Verdicts => return write!(f, "{access} a verdict"),
        }
        write!(f, " [{}..{}]", self.offset, self.end())
    }
}
