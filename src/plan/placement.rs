//! Where each slot lies, and commands in those terms.

use std::ops::Range;

use super::scratch::Arenas;
use super::{Area, Binding, Command, CopyRegion, Dispatch};
use crate::map::Slot;

/// What any binding's offset, a uniform buffer's too, may have to be a multiple of.
pub const ALIGNMENT: u64 = 256;

/// Where the storage of one of the caller's tensors lies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The number of its [`Area::Buffer`].
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u64,
    /// Whether it is staging memory, which a GPU reaches over a bus.
    pub is_staging: bool,
    /// Whether it is all of a host's buffer. That has no padding, and may not suit transfer commands.
    pub is_borrowed: bool,
    pub forbids_copy_from: bool,
    pub forbids_copy_to: bool,
}

/// Ranges that follow each other in the inbox or the outbox.
#[derive(Clone, Debug, Default)]
pub struct Mailbox(pub Vec<Range<u64>>);

impl Mailbox {
    pub fn of(sizes: impl Iterator<Item = u64>) -> Self {
        let mut mailbox = Self::default();
        sizes.for_each(|bytes| _ = mailbox.add(bytes));
        mailbox
    }

    /// Returns the number of the new range.
    pub fn add(&mut self, bytes: u64) -> usize {
        self.0.push(self.bytes()..self.bytes() + bytes);
        self.0.len() - 1
    }

    pub fn bytes(&self) -> u64 {
        self.0.last().map_or(0, |last| last.end.next_multiple_of(ALIGNMENT))
    }
}

/// The part of the inbox that is the same on every run.
#[derive(Debug, Default)]
pub struct Parameters {
    pub offset: u64,
    pub words: Vec<u32>,
}

impl Parameters {
    pub fn add(&mut self, words: &[u32]) -> Binding<Area> {
        self.words.resize(self.words.len().next_multiple_of(ALIGNMENT as usize / 4), 0);
        let offset = self.end();
        self.words.extend(words);
        Binding { slot: Area::Inbox, offset, size: self.end() - offset, writes: false }
    }

    pub fn end(&self) -> u64 {
        self.offset + size_of_val(&self.words[..]) as u64
    }
}

pub struct Placement<'a> {
    pub tensors: &'a [Place],
    pub scratch: &'a Arenas,
    pub inbox: &'a Mailbox,
    pub outbox: &'a Mailbox,
}

impl Placement<'_> {
    fn start(&self, slot: Slot) -> (Area, u64) {
        match slot {
            Slot::Tensor(at) => (Area::Buffer(self.tensors[at].buffer), self.tensors[at].offset),
            Slot::Scratch(at) => {
                (Area::Scratch(self.scratch.places[at].0), self.scratch.places[at].1)
            }
            Slot::Inbox(at) => (Area::Inbox, self.inbox.0[at].start),
            Slot::Outbox(at) => (Area::Outbox, self.outbox.0[at].start),
        }
    }

    pub fn binding(&self, Binding { slot, offset, size, writes }: Binding) -> Binding<Area> {
        let (area, start) = self.start(slot);
        Binding { slot: area, offset: start + offset, size, writes }
    }

    pub fn bindings(&self, bindings: [Option<Binding>; 4]) -> [Option<Binding<Area>>; 4] {
        bindings.map(|binding| binding.map(|binding| self.binding(binding)))
    }

    pub fn command(&self, command: Command) -> Command<Area> {
        match command {
            Command::Dispatch(Dispatch {
                kernel,
                bindings,
                parameters,
                overflow_offset,
                workgroups,
            }) => {
                let bindings = self.bindings(bindings);
                Command::Dispatch(Dispatch {
                    kernel,
                    bindings,
                    parameters,
                    overflow_offset,
                    workgroups,
                })
            }
            Command::Call(call) => Command::Call(call.with_bindings(
                call.bindings.iter().map(|&binding| self.binding(binding)).collect(),
            )),
            Command::Copy { from, to, mut regions } => {
                let (source, destination) = (self.start(from.slot).1, self.start(to.slot).1);
                for CopyRegion { from, to, .. } in &mut regions {
                    (*from, *to) = (*from + source, *to + destination);
                }
                Command::Copy { from: self.binding(from), to: self.binding(to), regions }
            }
            Command::Fill { to, word } => Command::Fill { to: self.binding(to), word },
            Command::Image(copy) => Command::Image(copy.with_texels(self.binding(copy.texels))),
            Command::Timestamp(query) => Command::Timestamp(query),
            Command::Barrier => Command::Barrier,
        }
    }
}
