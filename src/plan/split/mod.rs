//! The second pass: [`Writes`] to [`Pieces`] that fit the device's limits.
//!
//! A write becomes a [`Move`], with as few axes and as wide a unit as possible. That is cut until each operand
//! fits a binding.

mod addresses;
mod channels;
mod check;
mod concat;
mod conversion;
mod cut;
mod legality;
mod live;
mod moves;
mod packed;
mod scatter;

pub use channels::LinedUp;
pub use check::{IndexCheck, Verdict};
pub use concat::Concat;
pub use conversion::{ConvertedMove, share_bindings};
pub use cut::Cut;
pub use live::Live;
pub use moves::{Move, common_axes, take_axis};
pub use scatter::{Deduplication, Keys, is_one_move, tuples_and_columns};

use crate::graph::{ImageCopy, KernelCall, Reduction};
use crate::map::{Map, Stage, Texels, View};
use crate::plan::fuse::{Legality, Note, NoteId, RowWeights, Write, Writes};
use crate::plan::ir::{Binding, SlotTable};
use crate::types::DispatchLimits;

#[derive(Default)]
pub struct Pieces {
    pub list: Vec<(Piece, NoteId)>,
    pub notes: Vec<Note>,
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug)]
pub enum Piece {
    /// It fits one dispatch, or else a transfer command will do it.
    Move(Box<Move>),
    Concat(Concat),
    Convert(Box<ConvertedMove>),
    Deduplicate(Box<Deduplication>),
    /// An arithmetic scatter whose destination fits a binding, or is taken by address. How many rounds its updates take depends on the
    /// kernel.
    Reduce(Box<Move>, Reduction, Option<Box<RowWeights>>),
    Check(Box<IndexCheck>),
    /// Its destination counts this many channels for each texel, in order.
    Texels(Box<ConvertedMove>, Box<Texels>, i64),
    ImageCopy(Box<ImageCopy<Binding>>),
    Call(Box<KernelCall<Binding>>),
}

/// What the kernel pass can do with a piece.
#[derive(Clone, Copy)]
pub struct Abilities<'a> {
    /// Says which moves need no cutting, because the copy or fill command that does them binds nothing.
    pub is_transfer: &'a dyn Fn(&Move, &mut SlotTable) -> bool,
    /// Whether the copy of a scatter's base may leave out what the scatter replaces.
    pub skips_replaced_rows: bool,
    /// Whether a table that exceeds a binding may be taken by address.
    pub takes_addresses: bool,
}

pub fn split(
    writes: Writes,
    slots: &mut SlotTable,
    limits: DispatchLimits,
    abilities: Abilities,
) -> Pieces {
    let list = Vec::with_capacity(writes.list.len());
    let pieces = Pieces { list, notes: writes.notes, verdicts: Vec::new() };
    let mut splitter = Splitter { pieces, slots, limits, abilities, note: 0 };
    let mut writes = writes.list.into_iter();
    loop {
        if let Some(all) = concat::find(writes.as_slice(), &limits) {
            splitter.join_notes(writes.by_ref().take(all[0].parts.len()).map(|(_, note)| note));
            all.into_iter().for_each(|concat| splitter.push(Piece::Concat(concat)));
            continue;
        }
        let Some((write, note)) = writes.next() else { return splitter.pieces };
        splitter.note = note;
        match write {
            Write::Map(to, source) => {
                let next = writes.as_slice().first().filter(|_| abilities.skips_replaced_rows);
                match next.and_then(|(next, _)| scatter::onto_base(&to, &source, next, &limits)) {
                    Some(moves) => {
                        splitter.join_notes(
                            [note].into_iter().chain(writes.next().map(|(_, note)| note)),
                        );
                        scatter::replace_and_keep(&mut splitter, moves);
                    }
                    None => splitter.write(to, source),
                }
            }
            Write::ZeroSpareLanes(view) => packed::zero_spare_lanes(&mut splitter, &view),
            Write::Scatter { slot, destination, updates, reduction, weights } => {
                scatter::split(&mut splitter, slot, destination, updates, (reduction, weights));
            }
            Write::Check { indices, indexing, step } => {
                check::split(&mut splitter, &indices, &indexing, step)
            }
            Write::Texels(write) => {
                let piece = conversion::in_order(&write.source).expect("fusion has converted it");
                splitter.push(Piece::Texels(Box::new(piece), Box::new(write.to), write.channels));
            }
            Write::ImageCopy(copy) => splitter.push(Piece::ImageCopy(Box::new(copy))),
            Write::Call(dispatch) => splitter.push(Piece::Call(dispatch)),
            Write::Live(write) => live::split(&mut splitter, *write),
        }
    }
}

struct Splitter<'a, 'b> {
    pieces: Pieces,
    slots: &'a mut SlotTable<'b>,
    limits: DispatchLimits,
    abilities: Abilities<'a>,
    /// The note of the write being split.
    note: NoteId,
}

impl Splitter<'_, '_> {
    fn push(&mut self, piece: Piece) {
        self.pieces.list.push((piece, self.note));
    }

    /// Makes the first note stand for the others too, and takes it for the pieces that follow.
    fn join_notes(&mut self, mut notes: impl Iterator<Item = NoteId>) {
        self.note = notes.next().unwrap_or(self.note);
        notes.for_each(|other| Note::join(&mut self.pieces.notes, self.note, other));
    }

    fn write(&mut self, to: View, source: Map) {
        if to.is_whole_packed {
            return packed::write(self, &to, source);
        }
        let (stage, source) = self.writable(to.stage, source);
        self.add_move(Move::new(to.slot, stage, source));
    }

    /// The two sides of a write, in a form that can be cut.
    fn writable(&mut self, to: Stage, source: Map) -> (Stage, Map) {
        if source.conversion.is_some() {
            return conversion::in_blocks(self, to, source);
        }
        let source = self.splittable(source, |source| Move::lines_up(&to, source, true));
        (to, source)
    }

    fn add_move(&mut self, mut whole: Move) {
        if whole.source.conversion.is_some() {
            return conversion::split(self, &whole);
        }
        whole.widen();
        let limits = self.limits;
        if whole.cut_for_move(&limits).is_none() || (self.abilities.is_transfer)(&whole, self.slots)
        {
            whole.narrow_later_stages();
            return self.push(Piece::Move(Box::new(whole)));
        }
        whole.is_by_address = self.takes_addresses(&whole);
        let cut = if whole.is_by_address { Move::cut_for_addresses } else { Move::cut_for_move };
        for piece in whole.split(|piece| cut(piece, &limits)) {
            self.push(Piece::Move(Box::new(piece)));
        }
    }

    fn takes_addresses(&self, whole: &Move) -> bool {
        self.abilities.takes_addresses && whole.wants_addresses(self.slots, &self.limits)
    }

    /// A large, reordering map can be cut only along its own axes. If those do not line up with the
    /// destination's, this takes the map through dense scratch.
    fn splittable(&mut self, map: Map, lines_up: impl FnOnce(&Map) -> bool) -> Map {
        if self.limits.can_split_map(&map) || lines_up(&map) {
            map
        } else {
            self.through_scratch(map)
        }
    }

    fn through_scratch(&mut self, map: Map) -> Map {
        let (dtype, size) = (map.dtype, map.stages[0].size());
        let slot = self.slots.new_scratch(size * dtype.bytes());
        let copy = View { slot, dtype, stage: Stage::linear(0, size), is_whole_packed: false };
        let copied = Map::read(&copy);
        self.write(copy, map);
        copied
    }
}
