//! Work that has yet to be scheduled.

use super::job::Job;
use super::room::Room;
use super::{Binding, Command, Dispatch};
use crate::map::{Slot, Span, Stage};

/// A piece of a job that fits one dispatch. Its kernel depends on what else runs beside it.
#[derive(Clone, Debug)]
pub struct Move {
    pub piece: Job,
    /// The lanes of the texels, if the piece is `[planes, rows, columns]` of a whole packed tensor.
    pub texels: Option<Span>,
}

impl Move {
    /// The bytes from the first that it writes to the last.
    fn written(&self) -> Binding {
        let Job { slot, ref target, unit, .. } = self.piece;
        Room::exactly(slot, self.texels.unwrap_or_else(|| target.span()), unit).for_writing()
    }
}

/// A move that suits a linear table. What scheduling and grouping need is at hand, so that they
/// follow no pointers.
#[derive(Debug)]
pub struct Linear {
    pub it: Box<Move>,
    /// Exactly what it reads, and what it writes.
    pub bytes: [Binding; 2],
}

impl Linear {
    pub fn of(it: Box<Move>, source: Slot) -> Self {
        let read = Room::exactly(source, it.piece.map.last().span(), it.piece.unit);
        Self { bytes: [read, it.written()], it }
    }
}

/// A check of so few indices that it may share a dispatch.
#[derive(Debug)]
pub struct SmallCheck {
    pub alone: Dispatch,
    /// Relative to `indices`.
    pub tuples: Stage,
    pub verdict: Binding,
    pub indices: Binding,
}

impl SmallCheck {
    pub const MOST_TUPLES: i64 = 1024;
}

/// Boxed, because tasks are moved from list to list.
#[derive(Debug)]
pub enum Work {
    Move(Box<Move>),
    Linear(Linear),
    Check(Box<SmallCheck>),
    Command(Box<Command>),
}

#[derive(Debug)]
pub struct Task {
    pub work: Work,
    /// The note that says what it is for.
    pub note: usize,
}

impl Task {
    /// Calls `visit` with each range that decides what the task must wait for.
    ///
    /// A move's write is not widened to its binding, so that neighbours can share a dispatch. They
    /// merge a shared word atomically.
    pub fn for_each_access(&self, room: &Room, visit: impl FnMut(Binding)) {
        match &self.work {
            Work::Command(command) => command.bindings().for_each(visit),
            Work::Check(it) => [it.verdict, it.indices].into_iter().for_each(visit),
            Work::Linear(Linear { bytes: [read, written], .. }) => {
                [room.bind(read.slot, read.span(), 1), *written].into_iter().for_each(visit)
            }
            Work::Move(it) => {
                let Job { target, map, unit, .. } = &it.piece;
                (room.reads_in_units(map, *unit).chain(room.bind_indices(target)))
                    .chain([it.written()])
                    .for_each(visit);
            }
        }
    }
}
