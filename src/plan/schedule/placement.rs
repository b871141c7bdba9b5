//! Turns slots into offsets in buffers.

use super::scratch::Arenas;
use crate::graph::ImageCopy;
use crate::map::Slot;
use crate::plan::ir::{Binding, SlotTable};
use crate::plan::kernels::{Bindings, Command, CopyRegion, Dispatch};
use crate::plan::split::Verdict;
use crate::types::MAX_ALIGNMENT;

/// A range of a buffer, which starts on a multiple of 256 bytes. Different areas never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Area {
    /// All of a buffer that holds tensors.
    Buffer(usize),
    Scratch(usize),
    /// What the host writes before a run: variables, then parameters.
    Upload,
    /// What the host reads after a run: downloads, verdicts, timestamps and the lengths that the device has read.
    Readback,
    /// Device memory in which checks report, since atomics on staging memory would each cross the bus.
    Verdicts,
    /// The lengths on the device, and then the words that each load computes from them.
    Lengths,
}

/// The tables and long lists of parameters that follow the variables in the upload buffer.
#[derive(Debug, Default)]
pub struct UploadedWords {
    pub offset: u64,
    pub words: Vec<u32>,
}

impl UploadedWords {
    pub fn add(&mut self, words: &[u32]) -> Binding<Area> {
        self.words.resize(self.words.len().next_multiple_of(MAX_ALIGNMENT as usize / 4), 0);
        let offset = self.end();
        self.words.extend(words);
        Binding { slot: Area::Upload, offset, size: self.end() - offset, writes: false }
    }

    pub fn end(&self) -> u64 {
        self.offset + size_of_val(&self.words[..]) as u64
    }
}

pub struct Placement<'a> {
    pub slots: &'a SlotTable<'a>,
    pub scratch: &'a Arenas,
    /// Where the words of each load begin in [`Area::Lengths`], by its number.
    pub word_starts: Vec<u64>,
}

impl Placement<'_> {
    fn start(&self, slot: Slot) -> (Area, u64) {
        let (tensors, scratch) = (self.slots.tensors, &self.scratch.starts);
        match slot {
            Slot::Tensor(at) => (Area::Buffer(tensors[at].buffer), tensors[at].offset),
            Slot::Scratch(at) => (Area::Scratch(scratch[at].0), scratch[at].1),
            Slot::Variable(at) => (Area::Upload, self.slots.variables.0[at].start),
            Slot::Verdict(at) => (Area::Verdicts, at as u64 * Verdict::SPACING),
            Slot::Words(0) => (Area::Upload, self.slots.variables.bytes()),
            Slot::Words(load) => (Area::Lengths, self.word_starts[load]),
            Slot::Lengths => (Area::Lengths, 0),
            Slot::Readback(at) => (Area::Readback, self.slots.readback.0[at].start),
        }
    }

    pub fn area(&self, slot: Slot) -> Area {
        self.start(slot).0
    }

    pub fn binding(&self, Binding { slot, offset, size, writes }: Binding) -> Binding<Area> {
        let (area, start) = self.start(slot);
        Binding { slot: area, offset: start + offset, size, writes }
    }

    pub fn bindings(&self, bindings: Bindings) -> Bindings<Area> {
        bindings.map(|binding| binding.map(|binding| self.binding(binding)))
    }

    pub fn command(&self, command: Command) -> Command<Area> {
        match command {
            Command::Dispatch(own) => Command::Dispatch(Dispatch {
                pipeline: own.pipeline,
                bindings: self.bindings(own.bindings),
                images: own.images,
                parameters: own.parameters,
                overflow_offset: own.overflow_offset,
                workgroups: own.workgroups,
                indirect: own.indirect.map(|own| Box::new(own.map(|range| self.binding(range)))),
            }),
            Command::UserDispatch(dispatch) => {
                Command::UserDispatch(dispatch.map(|&binding| self.binding(binding)))
            }
            Command::Copy { from, to, mut regions } => {
                let (source, destination) = (self.start(from.slot).1, self.start(to.slot).1);
                for CopyRegion { from, to, .. } in &mut regions {
                    (*from, *to) = (*from + source, *to + destination);
                }
                Command::Copy { from: self.binding(from), to: self.binding(to), regions }
            }
            Command::Fill { to, word } => Command::Fill { to: self.binding(to), word },
            Command::ImageCopy(ImageCopy { rectangle, texels }, image) => {
                Command::ImageCopy(ImageCopy { rectangle, texels: self.binding(texels) }, image)
            }
            Command::ImageBarrier(barrier) => Command::ImageBarrier(barrier),
            Command::Timestamp(query) => Command::Timestamp(query),
            Command::Barrier => Command::Barrier,
        }
    }
}
