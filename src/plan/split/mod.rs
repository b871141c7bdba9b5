//! The second pass: [`Writes`] to [`Pieces`] that fit the device's limits.
//!
//! A write becomes a [`Move`], with as few axes and as wide a unit as possible. That is cut until each operand
//! fits a binding.

mod check;
mod cut;
mod legality;
mod moves;
mod packed;
mod scatter;

pub use check::{IndexCheck, Verdict};
pub use cut::Cut;
pub use moves::{Move, is_over_tuples, take_axis};
pub use scatter::{ENTRY_BYTES, Keys, is_one_move, tuples_and_columns};

use crate::graph::{ImageCopy, Reduction, UserDispatch};
use crate::map::{Map, Slot, Stage, View};
use crate::plan::fuse::{Legality, Note, NoteId, PixelWrite, Write, Writes};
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
    /// Writes into `winners` the key of each tuple, or the dropped key if a later tuple has the same.
    Deduplicate {
        keys: Box<Keys>,
        positions: Box<Stage>,
        winners: Slot,
    },
    /// An arithmetic scatter whose destination fits a binding. How many rounds its updates take depends on the
    /// kernel.
    Reduce(Box<Move>, Reduction),
    Check(Box<IndexCheck>),
    Pixels(Box<PixelWrite>),
    ImageCopy(Box<ImageCopy<Binding>>),
    UserDispatch(Box<UserDispatch<Binding>>),
}

/// `is_transfer` says which moves need no cutting, because the copy or fill command that does them binds
/// nothing.
pub fn split(
    writes: Writes,
    slots: &mut SlotTable,
    limits: DispatchLimits,
    is_transfer: &IsTransfer,
) -> Pieces {
    let list = Vec::with_capacity(writes.list.len());
    let pieces = Pieces { list, notes: writes.notes, verdicts: Vec::new() };
    let mut splitter = Splitter { pieces, slots, limits, is_transfer, note: 0 };
    for (write, note) in writes.list {
        splitter.note = note;
        match write {
            Write::Map(to, source) => splitter.write(to, source),
            Write::ZeroSpareLanes(view) => packed::zero_spare_lanes(&mut splitter, &view),
            Write::Scatter { slot, destination, updates, reduction } => {
                scatter::split(&mut splitter, slot, destination, updates, reduction);
            }
            Write::Check { indices, indexing, step } => {
                check::split(&mut splitter, &indices, &indexing, step)
            }
            Write::Pixels(pixels) => splitter.push(Piece::Pixels(pixels)),
            Write::ImageCopy(copy) => splitter.push(Piece::ImageCopy(Box::new(copy))),
            Write::UserDispatch(dispatch) => splitter.push(Piece::UserDispatch(Box::new(dispatch))),
        }
    }
    splitter.pieces
}

type IsTransfer<'a> = dyn Fn(&Move, &mut SlotTable) -> bool + 'a;

struct Splitter<'a, 'b> {
    pieces: Pieces,
    slots: &'a mut SlotTable<'b>,
    limits: DispatchLimits,
    is_transfer: &'a IsTransfer<'a>,
    /// The note of the write being split.
    note: NoteId,
}

impl Splitter<'_, '_> {
    fn push(&mut self, piece: Piece) {
        self.pieces.list.push((piece, self.note));
    }

    fn write(&mut self, to: View, source: Map) {
        if to.is_whole_packed {
            return packed::write(self, &to, source);
        }
        let source = self.splittable(source, |source| Move::lines_up(&to.stage, source, true));
        self.add_move(Move::new(to.slot, to.stage, source));
    }

    fn add_move(&mut self, mut whole: Move) {
        whole.widen();
        let limits = self.limits;
        if whole.cut_for_move(&limits).is_none() || (self.is_transfer)(&whole, self.slots) {
            whole.narrow_later_stages();
            return self.push(Piece::Move(Box::new(whole)));
        }
        for piece in whole.split(|piece| piece.cut_for_move(&limits)) {
            self.push(Piece::Move(Box::new(piece)));
        }
    }

    /// A large, reordering map can be cut only along its own axes. If those do not line up with the
    /// destination's, this takes the map through dense scratch.
    fn splittable(&mut self, map: Map, lines_up: impl FnOnce(&Map) -> bool) -> Map {
        if self.limits.can_split_map(&map) || lines_up(&map) {
            return map;
        }
        let (dtype, size) = (map.dtype, map.stages[0].size());
        let slot = self.slots.new_scratch(size * dtype.bytes());
        let copy = View { slot, dtype, stage: Stage::linear(0, size), is_whole_packed: false };
        let copied = Map::read(&copy);
        self.write(copy, map);
        copied
    }
}
