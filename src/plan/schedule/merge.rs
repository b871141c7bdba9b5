//! Turns the tasks of one level into as few commands as pays.

use super::placement::{Placement, UploadedWords};
use super::{Area, copies, deferred};
use crate::plan::fuse::NoteId;
use crate::plan::ir::Binding;
use crate::plan::kernels::checks::{check_indices, check_table};
use crate::plan::kernels::moves::{self, move_linear_table, move_table};
use crate::plan::kernels::{
    AddressPlace, Bindings, Command, Dispatch, Indirect, Parameters, Row, Table, Target, Task,
};
use crate::plan::split::Move;

/// Linear moves can be rows of `move_table` too. In a level that dispatches it anyway, it takes this many for
/// the faster `move_linear_table` to repay a second dispatch.
const MANY_LINEAR: usize = 64;

/// A command, and the notes of the tasks that it does.
pub type Noted = (Command<Area>, Vec<NoteId>);

pub type NotedMove = (Box<Move>, NoteId);

type MakeTable<P> = fn(&mut [Row<P>], &Target) -> Option<Table>;
type MakeRow<'t, T, P> = fn(&'t T, &Target) -> Row<P>;

pub struct Merger<'a, 'b> {
    pub target: &'a Target<'a, 'b>,
    pub placement: Placement<'a>,
    pub parameters: UploadedWords,
}

impl Merger<'_, '_> {
    /// Transfers come first.
    pub fn merge(&mut self, level: Vec<(Task, NoteId)>) -> Vec<Noted> {
        let (target, mut transfers, mut others) = (self.target, Vec::new(), Vec::new());
        let (mut linear, mut small, mut checks) = (Vec::new(), Vec::new(), Vec::new());
        for (task, note) in level {
            match task {
                Task::LinearMove(piece) => linear.push((piece, note)),
                Task::SmallMove(piece) => small.push((piece, note)),
                Task::SmallCheck(check) => checks.push((check, note)),
                Task::Move(dispatch, _) => others.push(self.alone(*dispatch, note)),
                Task::Command(command) => match self.placement.command(*command) {
                    command if command.is_transfer() => transfers.push((command, note)),
                    command => others.push((command, vec![note])),
                },
            }
        }
        let shares = target.options.merges && !target.options.is_for_export;
        let min_rows = |rows| if shares { rows } else { usize::MAX };
        let few = min_rows(target.tuning.min_table_rows);

        let mut dispatches = Vec::new();
        let min_linear = if small.is_empty() { few } else { min_rows(MANY_LINEAR) };
        let (row, table) = (move_linear_table::row, move_linear_table::table);
        // Writes to many buffers can share a dispatch only by address.
        let by_address = shares && self.are_spread(linear.iter().chain(&small));
        let left = self.share(
            &linear,
            if by_address { min_rows(MANY_LINEAR) } else { min_linear },
            (row, table, false),
            &mut dispatches,
        );
        let (mut left, mut commands) = (take(linear, left).collect(), Vec::new());
        if target.tuning.defers_transfer.is_some() {
            commands = deferred::transfers(self, &mut left, &mut transfers);
        }
        small.extend(left);
        if by_address {
            let left = self.share(
                &small,
                few,
                (move_table::row, move_table::table_by_address, true),
                &mut dispatches,
            );
            small = take(small, left).collect();
        }
        let left =
            self.share(&small, few, (move_table::row, move_table::table, false), &mut dispatches);
        for (piece, note) in take(small, left) {
            dispatches.push(self.alone(moves::dispatch(*piece, target), note));
        }
        dispatches.extend(others);
        let left = self.share(
            &checks,
            few,
            (check_table::row, check_table::table, false),
            &mut dispatches,
        );
        for (check, note) in take(checks, left) {
            dispatches.push(self.alone(check_indices::dispatch(*check, target), note));
        }

        commands.extend(self.merge_transfers(transfers));
        commands.extend(dispatches);
        for (command, _) in &mut commands {
            if let Command::Dispatch(dispatch) = command
                && !dispatch.overflow().is_empty()
            {
                dispatch.overflow_offset = Some(self.parameters.add(dispatch.overflow()).offset);
            }
        }
        commands
    }

    /// Whether some moves have addresses, and do not all go from one buffer to one other.
    fn are_spread<'m>(&self, moves: impl Iterator<Item = &'m NotedMove> + Clone) -> bool {
        let slots = |(piece, _): &NotedMove| [piece.source.slot, Some(piece.slot)];
        let differ = |side: usize| {
            let mut areas =
                moves.clone().filter_map(|own| Some(self.placement.area(slots(own)[side]?)));
            areas.next().is_some_and(|first| areas.any(|other| other != first))
        };
        self.target.options.has_addresses
            && moves
                .clone()
                .flat_map(slots)
                .flatten()
                .all(|slot| self.target.slots.has_address(slot))
            && (differ(0) || differ(1))
    }

    fn alone(&self, dispatch: Dispatch, note: NoteId) -> Noted {
        (self.placement.command(Command::Dispatch(dispatch)), vec![note])
    }

    pub fn merge_transfers(&mut self, transfers: Vec<(Command<Area>, NoteId)>) -> Vec<Noted> {
        if self.target.options.merges && transfers.len() > 1 {
            return copies::merge(transfers, &mut self.parameters);
        }
        transfers.into_iter().map(|(command, note)| (command, vec![note])).collect()
    }

    /// Adds a dispatch of a table kernel for each group of at least `min_rows` tasks that can share their
    /// bindings, which `by_address` are only those of their indices. Returns the indices of the other tasks.
    fn share<'t, T, P>(
        &mut self,
        tasks: &'t [(Box<T>, NoteId)],
        min_rows: usize,
        (row, table, by_address): (MakeRow<'t, T, P>, MakeTable<P>, bool),
        dispatches: &mut Vec<Noted>,
    ) -> Vec<usize> {
        if tasks.len() < min_rows {
            return (0..tasks.len()).collect();
        }
        let mut rows: Vec<_> =
            tasks.iter().map(|(task, _)| row(task, self.target)).zip(0..).collect();
        rows.sort_by_cached_key(|(row, _)| {
            let own = self.bound(row, by_address);
            let [source, destination, indices, more] = own.map(|own| own.map(|own| own.slot));
            (destination, source, indices.or(more), own[1].map(|own| own.offset))
        });
        let (mut rows, order): (Vec<_>, Vec<usize>) = rows.into_iter().unzip();

        let (mut start, mut left) = (0, Vec::new());
        while start < rows.len() {
            let (count, shared) = self.leading_group(&rows[start..], by_address);
            let group = start..start + count.max(1);
            let dispatch = (count >= min_rows).then(|| {
                self.table_dispatch(&mut rows[group.clone()], shared, (table, by_address))
            });
            let members = order[group.clone()].iter().copied();
            match dispatch.flatten() {
                Some(dispatch) => dispatches
                    .push((Command::Dispatch(dispatch), members.map(|at| tasks[at].1).collect())),
                None => left.extend(members),
            }
            start = group.end;
        }
        left
    }

    /// Those of a row's ranges that its dispatch must bind.
    fn bound<P>(&self, row: &Row<P>, by_address: bool) -> Bindings<Area> {
        let mut bindings = self.placement.bindings(row.bindings);
        bindings[..if by_address { 2 } else { 0 }].fill(None);
        bindings
    }

    /// How many of the first rows fit one dispatch, and the source, destination and indices that it then binds.
    fn leading_group<P>(
        &self,
        rows: &[Row<P>],
        by_address: bool,
    ) -> (usize, [Option<Binding<Area>>; 3]) {
        let limits = &self.target.limits;
        let (mut shared, mut workgroups, mut words) =
            ([None::<Binding<Area>>; 3], 0, Table::MAX_PADDING);
        for (count, row) in rows.iter().enumerate() {
            workgroups += row.workgroups;
            words += row.workgroups + row.max_words;
            let (mut hulls, mut fits) = (shared, 4 * words <= limits.binding_bytes);
            let bindings = self.bound(row, by_address);
            for (own, side) in bindings.into_iter().zip(SHARED_BINDINGS) {
                let Some(own) = own else { continue };
                let hull = hulls[side].map_or(own, |hull| hull.hull(own));
                fits &= hull.slot == own.slot && hull.size as i64 <= limits.binding_bytes;
                hulls[side] = Some(hull);
            }
            if !fits || workgroups * Table::MAX_WORKGROUP_SIZE > limits.units {
                return (count, shared);
            }
            shared = hulls;
        }
        (rows.len(), shared)
    }

    fn table_dispatch<P>(
        &mut self,
        rows: &mut [Row<P>],
        shared: [Option<Binding<Area>>; 3],
        (table, by_address): (MakeTable<P>, bool),
    ) -> Option<Dispatch<Area>> {
        for row in &mut *rows {
            let own = self.bound(row, by_address);
            let lead =
                |at: usize| Some((own[at]?.offset - shared[SHARED_BINDINGS[at]]?.offset) as i64);
            row.leads = [0, 1, 2, 3].map(|at| lead(at).unwrap_or(0));
        }
        let Table { pipeline, words, workgroups } = table(rows, self.target)?;
        let (placed, mut addressed, mut first) = (self.parameters.add(&words.0), Vec::new(), 0);
        for row in rows.iter().filter(|_| by_address) {
            // The addresses follow the number of the row's first workgroup.
            let start = placed.offset + 4 * (u64::from(words.0[first]) + 1);
            let sides = self.placement.bindings(row.bindings).into_iter().zip([start, start + 8]);
            addressed.extend(sides.map(|(range, at)| (AddressPlace::Uploaded(at), range)));
            first += row.workgroups as usize;
        }
        let (bindings, invocations) = (
            [shared[0], shared[1], shared[2], Some(placed)],
            workgroups * pipeline.workgroup_size(),
        );
        let indirect =
            by_address.then(|| Box::new(Indirect { words: None, grid: None, addressed }));
        Some(Dispatch {
            indirect,
            ..self.target.dispatch(pipeline, bindings, Parameters::of([workgroups]), invocations)
        })
    }
}

/// For each of a row's four bindings, the binding of the table's dispatch that covers it. The table itself
/// takes the fourth, so both sides' indices share the third.
const SHARED_BINDINGS: [usize; 4] = [0, 1, 2, 2];

/// The items at some distinct indices, in the order of those.
fn take<T>(items: Vec<T>, indices: Vec<usize>) -> impl Iterator<Item = T> {
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    indices.into_iter().filter_map(move |at| items[at].take())
}
