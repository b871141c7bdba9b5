//! The commands of a plan. Offsets and sizes are in bytes.

use super::{Kernel, PUSHED_WORDS};
use crate::map::Slot;

/// A range of a slot that a command uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub slot: Slot,
    pub offset: u64,
    pub size: u64,
    pub writes: bool,
}

impl Binding {
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.slot == other.slot && self.offset < other.end() && other.offset < self.end()
    }

    pub fn for_writing(self) -> Self {
        Self { writes: true, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub kernel: Kernel,
    /// The kernel never uses what it would read through a missing binding.
    pub bindings: [Option<Binding>; 4],
    pub parameters: Vec<u32>,
    pub workgroups: [u32; 2],
}

impl Dispatch {
    /// The parameters that do not fit the push constants.
    pub fn overflow(&self) -> &[u32] {
        self.parameters.get(PUSHED_WORDS..).unwrap_or_default()
    }
}

/// Offsets are from the start of each slot.
#[derive(Clone, Copy, Debug)]
pub struct CopyRegion {
    pub from: u64,
    pub to: u64,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub enum Command {
    Dispatch(Dispatch),
    /// `from` and `to` cover every region.
    Copy {
        from: Binding,
        to: Binding,
        regions: Vec<CopyRegion>,
    },
    Fill {
        to: Binding,
        word: u32,
    },
    /// Everything before it happens before everything after it.
    Barrier,
}

impl Command {
    pub fn bindings(&self) -> impl Iterator<Item = Binding> + use<> {
        let bindings = match *self {
            Self::Dispatch(ref dispatch) => dispatch.bindings,
            Self::Copy { from, to, .. } => [Some(from), Some(to), None, None],
            Self::Fill { to, .. } => [Some(to), None, None, None],
            Self::Barrier => [None; 4],
        };
        bindings.into_iter().flatten()
    }

    pub(super) fn for_each_binding(&mut self, change: impl FnMut(&mut Binding)) {
        match self {
            Self::Dispatch(dispatch) => dispatch.bindings.iter_mut().flatten().for_each(change),
            Self::Copy { from, to, .. } => [from, to].into_iter().for_each(change),
            Self::Fill { to, .. } => [to].into_iter().for_each(change),
            Self::Barrier => {}
        }
    }
}
