//! Turns the tasks of one level into as few commands as pays.

mod checks;
mod copies;
mod linear;
mod table;

pub use checks::check_table_kernel;
pub use table::table_kernel;

use super::emitter::Emitter;
use super::placement::{Parameters, Placement};
use super::task::{Linear, Move, Task, Work};
use super::{Area, Command};

/// Beside other small moves, this many linear ones are worth a dispatch, and perhaps a barrier, of their own.
const MANY_LINEAR: usize = 64;

/// A command, and the notes of the tasks that it does.
pub type Noted = (Command<Area>, Vec<usize>);

pub struct Merger<'a> {
    pub emitter: &'a Emitter<'a>,
    pub placement: Placement<'a>,
    pub parameters: Parameters,
}

impl Merger<'_> {
    /// Transfers come first.
    pub fn merge(&mut self, level: Vec<Task>) -> Vec<Noted> {
        let (mut transfers, mut small, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let (mut checks, mut linear, mut fills) = (Vec::new(), Vec::new(), Vec::new());
        for Task { work, note } in level {
            match work {
                Work::Linear(it) => linear.push((it, note)),
                Work::Move(it) if table::is_small(&it.piece) => small.push((*it, note)),
                Work::Move(it) => others.push(self.alone(*it, note)),
                Work::Check(it) => checks.push((*it, note)),
                Work::Command(command) => match self.placement.command(*command) {
                    command if command.is_transfer() => transfers.push((command, note)),
                    command => others.push((command, vec![note])),
                },
            }
        }
        let fewest = if small.is_empty() { self.emitter.tuning.fewest_merged } else { MANY_LINEAR };
        let (tables, left) = self.merge_linear(linear, fewest);
        for (Linear { it, .. }, note) in left {
            // Only a merging plan has put this choice off.
            let own = self.emitter.settings.merges.then(|| self.emitter.as_transfers(&it.piece));
            let Some(mut own) = own.flatten() else {
                small.push((*it, note));
                continue;
            };
            transfers.extend(own.pop().map(|last| (self.placement.command(last), note)));
            fills.extend(own.pop().map(|first| (self.placement.command(first), note)));
        }
        let mut commands = self.merge_transfers(fills);
        commands.extend((!commands.is_empty()).then(|| (Command::Barrier, Vec::new())));
        commands.extend(self.merge_transfers(transfers));
        commands.extend(tables);
        commands.extend(self.merge_moves(small));
        commands.extend(others);
        commands.extend(self.merge_checks(checks));
        for (command, _) in &mut commands {
            if let Command::Dispatch(dispatch) = command
                && !dispatch.overflow().is_empty()
            {
                dispatch.overflow_offset = Some(self.parameters.add(dispatch.overflow()).offset);
            }
        }
        commands
    }

    /// One command for each task, with transfers first.
    pub fn keep_apart(&mut self, level: Vec<Task>) -> Vec<Noted> {
        let mut commands: Vec<_> = level.into_iter().flat_map(|it| self.merge(vec![it])).collect();
        commands.sort_by_key(|(command, _)| !command.is_transfer());
        commands
    }

    fn alone(&self, it: Move, note: usize) -> Noted {
        (self.placement.command(Command::Dispatch(self.emitter.dispatch_alone(it))), vec![note])
    }
}
