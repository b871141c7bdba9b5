//! The commands of a plan. Offsets and sizes are in bytes.
//!
//! `M` is what names memory: a [`Slot`] until the plan is scheduled, and then an area of a buffer.

use super::interface::{PUSHED_WORDS, PipelineKey};
use crate::graph::{ImageCopy, UserDispatch};
use crate::map::Slot;
use crate::plan::ir::Binding;

/// The four storage buffers of our kernels. For a move they are its source, its destination, the source's
/// indices and the destination's indices. A kernel never uses what it would read through a missing one.
pub type Bindings<M = Slot> = [Option<Binding<M>>; 4];

#[derive(Clone, Debug)]
pub struct Dispatch<M = Slot> {
    pub pipeline: PipelineKey,
    pub bindings: Bindings<M>,
    pub parameters: Vec<u32>,
    /// Where the parameters that do not fit the push constants lie in the upload buffer.
    pub overflow_offset: Option<u64>,
    pub workgroups: [u32; 2],
}

impl<M> Dispatch<M> {
    pub fn overflow(&self) -> &[u32] {
        self.parameters.get(PUSHED_WORDS..).unwrap_or_default()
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
    UserDispatch(UserDispatch<Binding<M>>),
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
    ImageCopy(ImageCopy<Binding<M>>),
    /// Writes to this query the time at which everything before it has finished.
    Timestamp(u32),
    /// Everything before it happens before everything after it.
    Barrier,
}

impl<M: Copy> Command<M> {
    pub fn bindings(&self) -> impl Iterator<Item = Binding<M>> {
        let (few, many) = match *self {
            Self::Dispatch(ref dispatch) => (dispatch.bindings, &[][..]),
            Self::UserDispatch(ref dispatch) => ([None; 4], &dispatch.bindings[..]),
            Self::Copy { from, to, .. } => ([Some(from), Some(to), None, None], &[][..]),
            Self::Fill { to, .. } | Self::ImageCopy(ImageCopy { texels: to, .. }) => {
                ([Some(to), None, None, None], &[][..])
            }
            Self::Timestamp(_) | Self::Barrier => ([None; 4], &[][..]),
        };
        few.into_iter().flatten().chain(many.iter().copied())
    }

    pub fn pipeline(&self) -> Option<&PipelineKey> {
        if let Self::Dispatch(dispatch) = self { Some(&dispatch.pipeline) } else { None }
    }

    pub fn is_transfer(&self) -> bool {
        matches!(self, Self::Copy { .. } | Self::Fill { .. } | Self::ImageCopy(_))
    }
}
