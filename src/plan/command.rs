//! The commands of a plan. Offsets and sizes are in bytes.
//!
//! A command first names [`Slot`]s. Once those have been placed, it names [`Area`]s.

use super::{Kernel, PUSHED_WORDS};
use crate::map::{Slot, Span};

/// A range of a buffer, which starts on a multiple of 256 bytes. Different areas never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Area {
    /// All of a buffer that holds tensors.
    Buffer(usize),
    Scratch(usize),
    /// What the host writes before a run: variables, then parameters.
    Inbox,
    /// What the host reads after a run: downloads, verdicts and timestamps.
    Outbox,
}

/// A range of memory that a command uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding<M = Slot> {
    pub slot: M,
    pub offset: u64,
    pub size: u64,
    pub writes: bool,
}

impl<M: Copy + PartialEq> Binding<M> {
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    pub fn span(&self) -> Span {
        Span { low: self.offset as i64, high: self.end() as i64 - 1 }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.slot == other.slot && self.offset < other.end() && other.offset < self.end()
    }

    pub fn for_writing(self) -> Self {
        Self { writes: true, ..self }
    }

    /// The least range that covers this and another of the same memory.
    pub fn hull(self, other: Self) -> Self {
        let offset = self.offset.min(other.offset);
        Self { offset, size: self.end().max(other.end()) - offset, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Dispatch<M = Slot> {
    pub kernel: Kernel,
    /// The kernel never uses what it would read through a missing binding.
    pub bindings: [Option<Binding<M>>; 4],
    pub parameters: Vec<u32>,
    /// Where in the inbox the parameters that do not fit the push constants are.
    pub overflow_offset: Option<u64>,
    pub workgroups: [u32; 2],
}

impl<M> Dispatch<M> {
    pub fn overflow(&self) -> &[u32] {
        self.parameters.get(PUSHED_WORDS..).unwrap_or_default()
    }
}

/// A dispatch of one of the caller's kernels.
#[derive(Clone, Debug)]
pub struct Call<B> {
    /// Its place in the batch's list of kernels.
    pub kernel: usize,
    pub bindings: Vec<B>,
    pub pushed: Vec<u8>,
    pub workgroups: [u32; 3],
}

impl<B> Call<B> {
    pub fn with_bindings<C>(&self, bindings: Vec<C>) -> Call<C> {
        let Self { kernel, workgroups, .. } = *self;
        Call { kernel, bindings, pushed: self.pushed.clone(), workgroups }
    }
}

/// A copy between a rectangle of an image and its dense texels. It reads the image if it writes those.
#[derive(Clone, Copy, Debug)]
pub struct ImageCopy<B> {
    /// Its place in the batch's list of images.
    pub image: usize,
    pub texels: B,
    pub corner: [u32; 2],
    pub size: [u32; 2],
    /// The `VkImageLayout` before and after.
    pub layouts: [i32; 2],
}

impl<B> ImageCopy<B> {
    pub fn with_texels<C>(&self, texels: C) -> ImageCopy<C> {
        let Self { image, corner, size, layouts, .. } = *self;
        ImageCopy { image, texels, corner, size, layouts }
    }
}

/// Offsets are from the start of each slot or area.
#[derive(Clone, Copy, Debug)]
pub struct CopyRegion {
    pub from: u64,
    pub to: u64,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub enum Command<M = Slot> {
    Dispatch(Dispatch<M>),
    Call(Call<Binding<M>>),
    /// `from` and `to` cover every region.
    Copy {
        from: Binding<M>,
        to: Binding<M>,
        regions: Vec<CopyRegion>,
    },
    Fill {
        to: Binding<M>,
        word: u32,
    },
    Image(ImageCopy<Binding<M>>),
    /// Notes in this query when everything before it has finished.
    Timestamp(u32),
    /// Everything before it happens before everything after it.
    Barrier,
}

impl<M: Copy> Command<M> {
    pub fn bindings(&self) -> impl Iterator<Item = Binding<M>> {
        let (few, many) = match *self {
            Self::Dispatch(ref dispatch) => (dispatch.bindings, &[][..]),
            Self::Call(ref call) => ([None; 4], &call.bindings[..]),
            Self::Copy { from, to, .. } => ([Some(from), Some(to), None, None], &[][..]),
            Self::Fill { to, .. } | Self::Image(ImageCopy { texels: to, .. }) => {
                ([Some(to), None, None, None], &[][..])
            }
            Self::Timestamp(_) | Self::Barrier => ([None; 4], &[][..]),
        };
        few.into_iter().flatten().chain(many.iter().copied())
    }

    pub fn is_transfer(&self) -> bool {
        matches!(self, Self::Copy { .. } | Self::Fill { .. } | Self::Image(_))
    }
}
