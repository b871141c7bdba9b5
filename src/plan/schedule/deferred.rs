//! Transfers that small moves skipped in the hope of a table. Only a software driver's tuning defers any.

use super::Area;
use super::merge::{Merger, Noted, NotedMove};
use crate::plan::fuse::NoteId;
use crate::plan::kernels::{Command, transfer};

/// Takes each of `moves` that has a transfer, and adds its copy to `copies`. A pad copies into a destination
/// that it has first filled, so this returns those fills and a barrier.
pub fn transfers(
    merger: &mut Merger,
    moves: &mut Vec<NotedMove>,
    copies: &mut Vec<(Command<Area>, NoteId)>,
) -> Vec<Noted> {
    let mut fills = Vec::new();
    moves.retain(|(piece, note)| {
        let Some(mut commands) = transfer::commands(piece, merger.target) else { return true };
        let mut last = || Some((merger.placement.command(commands.pop()?), *note));
        copies.extend(last());
        fills.extend(last());
        false
    });
    let mut commands = merger.merge_transfers(fills);
    commands.extend((!commands.is_empty()).then(|| (Command::Barrier, Vec::new())));
    commands
}
