//! The commands of a plan. Offsets and sizes are in bytes.
//!
//! `M` is what names memory: a [`Slot`] until the plan is scheduled, and then an area of a buffer.

use super::interface::glsl::kernel::ADDRESSES_AT;
use super::interface::{PUSHED_WORDS, PipelineKey};
use crate::graph::{ImageCopy, ImageLayout, ImageWay, KernelCall};
use crate::map::Slot;
use crate::plan::ir::Binding;

/// The four storage buffers of our kernels. For a move they are its source, its destination, the source's
/// indices and the destination's indices. A kernel never uses what it would read through a missing one.
pub type Bindings<M = Slot> = [Option<Binding<M>>; 4];

/// An image that a command uses, by its number in the batch.
#[derive(Clone, Copy, Debug)]
pub struct ImageBinding {
    pub image: usize,
    pub way: ImageWay,
    /// Scheduling sets it.
    pub layout: ImageLayout,
}

impl ImageBinding {
    pub fn new(image: usize, way: ImageWay) -> Self {
        Self { image, way, layout: ImageLayout::GENERAL }
    }
}

/// Orders the uses of an image, and takes it from one layout to another.
#[derive(Clone, Copy, Debug)]
pub struct ImageBarrier {
    pub image: usize,
    pub layouts: [ImageLayout; 2],
    /// The kinds of command with which the plan uses it.
    pub has_transfers: bool,
    pub has_shaders: bool,
    /// Whether the host keeps any stencil in a layout of its own.
    pub leaves_stencil: bool,
}

#[derive(Clone, Debug)]
pub struct Dispatch<M = Slot> {
    pub pipeline: PipelineKey,
    pub bindings: Bindings<M>,
    /// A sampled image and a storage image. Those that it has follow the other bindings, in that order.
    pub images: [Option<ImageBinding>; 2],
    pub parameters: Vec<u32>,
    /// Where the parameters that do not fit the push constants lie in the upload buffer.
    pub overflow_offset: Option<u64>,
    /// With an indirect grid, these are the most that it can have.
    pub workgroups: [u32; 2],
    pub indirect: Option<Box<Indirect<M>>>,
}

/// What a dispatch reaches other than through its four bindings.
#[derive(Clone, Debug)]
pub struct Indirect<M = Slot> {
    /// Its uniform block, if that has words which follow lengths.
    pub words: Option<Binding<M>>,
    pub grid: Option<Binding<M>>,
    /// Ranges that it takes by address, each with the place where the recorder puts that. As with a binding, a
    /// kernel never uses what it reads through a missing one.
    pub addressed: Vec<(AddressPlace, Option<Binding<M>>)>,
}

#[derive(Clone, Copy, Debug)]
pub enum AddressPlace {
    /// The first of two parameters.
    Pushed(usize),
    /// An offset in the upload buffer.
    Uploaded(u64),
}

impl<M: Copy> Indirect<M> {
    pub fn map<N>(&self, convert: impl Fn(Binding<M>) -> Binding<N>) -> Indirect<N> {
        let addressed =
            self.addressed.iter().map(|&(place, range)| (place, range.map(&convert))).collect();
        Indirect { words: self.words.map(&convert), grid: self.grid.map(&convert), addressed }
    }
}

impl<M> Dispatch<M> {
    /// The same dispatch with its source and destination taken by address, so that they need not fit a binding.
    pub fn by_address(mut self) -> Self {
        let at = ADDRESSES_AT as usize;
        self.parameters.resize(self.parameters.len().max(at), 0);
        self.parameters.splice(at..at, [0; 4]);
        let addressed = [0, 1]
            .map(|side| (AddressPlace::Pushed(at + 2 * side), self.bindings[side].take()))
            .into();
        Self {
            pipeline: self.pipeline.by_address(),
            indirect: Some(Box::new(Indirect { words: None, grid: None, addressed })),
            ..self
        }
    }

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
    UserDispatch(KernelCall<Binding<M>>),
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
    ImageCopy(ImageCopy<Binding<M>>, ImageBinding),
    ImageBarrier(ImageBarrier),
    /// Writes to this query the time at which everything before it has finished.
    Timestamp(u32),
    /// Everything before it happens before everything after it.
    Barrier,
}

impl<M: Copy> Command<M> {
    pub fn copy_image(copy: ImageCopy<Binding<M>>) -> Self {
        let way = if copy.texels.writes { ImageWay::CopyFrom } else { ImageWay::CopyTo };
        Self::ImageCopy(copy, ImageBinding::new(copy.rectangle.image, way))
    }

    pub fn images(&self) -> impl Iterator<Item = ImageBinding> + use<M> {
        let images = match *self {
            Self::Dispatch(ref dispatch) => dispatch.images,
            Self::ImageCopy(_, image) => [Some(image), None],
            _ => [None; 2],
        };
        images.into_iter().flatten()
    }

    pub fn images_mut(&mut self) -> impl Iterator<Item = &mut ImageBinding> {
        let images = match self {
            Self::Dispatch(dispatch) => dispatch.images.each_mut().map(Option::as_mut),
            Self::ImageCopy(_, image) => [Some(image), None],
            _ => [None, None],
        };
        images.into_iter().flatten()
    }

    pub fn bindings(&self) -> impl Iterator<Item = Binding<M>> {
        let (few, many) = match *self {
            Self::Dispatch(ref dispatch) => (dispatch.bindings, &[][..]),
            Self::UserDispatch(ref dispatch) => ([None; 4], &dispatch.bindings[..]),
            Self::Copy { from, to, .. } => ([Some(from), Some(to), None, None], &[][..]),
            Self::Fill { to, .. } | Self::ImageCopy(ImageCopy { texels: to, .. }, _) => {
                ([Some(to), None, None, None], &[][..])
            }
            Self::Timestamp(_) | Self::Barrier | Self::ImageBarrier(_) => ([None; 4], &[][..]),
        };
        let indirect = if let Self::Dispatch(own) = self { own.indirect.as_deref() } else { None };
        let addressed = indirect.into_iter().flat_map(|own| &own.addressed).filter_map(|own| own.1);
        let read = [indirect.and_then(|own| own.words), self.grid()];
        few.into_iter().chain(read).flatten().chain(many.iter().copied()).chain(addressed)
    }

    /// Where a dispatch reads its workgroups from, if they follow lengths.
    pub fn grid(&self) -> Option<Binding<M>> {
        match self {
            Self::Dispatch(own) => own.indirect.as_ref()?.grid,
            Self::UserDispatch(call) => call.grid,
            _ => None,
        }
    }

    pub fn pipeline(&self) -> Option<&PipelineKey> {
        if let Self::Dispatch(dispatch) = self { Some(&dispatch.pipeline) } else { None }
    }

    pub fn is_transfer(&self) -> bool {
        matches!(self, Self::Copy { .. } | Self::Fill { .. } | Self::ImageCopy(..))
    }
}
