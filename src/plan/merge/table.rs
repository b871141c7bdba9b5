//! Small moves between the same areas are one dispatch of `move_table.comp`.

use super::{Merger, Noted};
use crate::plan::job::Job;
use crate::plan::kernel::{Form, MapForm, Words, forms};
use crate::plan::runs::Runs;
use crate::plan::task::Move;
use crate::plan::{Area, Binding, Command, Kernel, Shader};

/// Above this, a move's own kernel saves more than a shared dispatch does.
const SMALL_BYTES: i64 = 64 << 10;
/// A move takes whole workgroups, so they are small.
pub const WORKGROUP_SIZE: u32 = 64;

pub fn is_small(job: &Job) -> bool {
    job.target.size() * job.unit <= SMALL_BYTES
}

/// A source, a destination and indices.
type Bindings = [Option<Binding<Area>>; 3];

struct Member {
    alone: Move,
    note: usize,
    runs: Runs,
    /// What `runs` is relative to: the above, but with the indices of each side apart.
    own: [Option<Binding<Area>>; 4],
}

impl Member {
    fn workgroups(&self) -> i64 {
        (self.runs.invocations() as u64).div_ceil(WORKGROUP_SIZE.into()) as i64
    }

    /// `None` if the two sides' indices cannot share a binding.
    fn bindings(&self) -> Option<Bindings> {
        let [source, destination, indices, more_indices] = self.own;
        let indices = hull(indices, more_indices)?;
        Some([source, destination, indices])
    }
}

/// `None` if the two are in different areas.
fn hull(a: Option<Binding<Area>>, b: Option<Binding<Area>>) -> Option<Option<Binding<Area>>> {
    match (a, b) {
        (Some(a), Some(b)) => (a.slot == b.slot).then(|| Some(a.hull(b))),
        _ => Some(a.or(b)),
    }
}

#[derive(Default)]
struct Group {
    members: Vec<Member>,
    bindings: Bindings,
    workgroups: i64,
    most_words: i64,
}

impl Group {
    /// Adds a member, or gives it back if the dispatch would then pass a limit.
    fn admit(&mut self, member: Member, merger: &Merger) -> Option<Member> {
        let room = &merger.emitter.room;
        let workgroups = self.workgroups + member.workgroups();
        let most_words = self.most_words + member.workgroups() + member.runs.most_words();
        let joined = member.bindings().and_then(|more| {
            let [a, b, c] = [0, 1, 2].map(|at| hull(self.bindings[at], more[at]));
            Some([a?, b?, c?])
        });
        let fits = |bindings: &Bindings| {
            let sizes = bindings.iter().flatten().map(|binding| binding.size as i64);
            sizes.chain([4 * most_words]).all(|size| size <= room.binding_bytes)
                && workgroups * i64::from(WORKGROUP_SIZE) <= room.units
        };
        let Some(bindings) = joined.filter(fits) else { return Some(member) };
        (self.bindings, self.workgroups, self.most_words) = (bindings, workgroups, most_words);
        self.members.push(member);
        None
    }
}

impl Merger<'_> {
    pub(super) fn merge_moves(&mut self, moves: Vec<(Move, usize)>) -> Vec<Noted> {
        if moves.len() < self.emitter.tuning.fewest_merged {
            return moves.into_iter().map(|(it, note)| self.alone(it, note)).collect();
        }
        let member = |(alone, note): (Move, usize)| {
            let bound = self.emitter.bind_move(alone.clone().into_job());
            Member {
                own: self.placement.bindings(bound.bindings),
                runs: Runs::of(bound),
                alone,
                note,
            }
        };
        let mut members: Vec<_> = moves.into_iter().map(member).map(Box::new).collect();
        members.sort_by_cached_key(|member| {
            let [source, destination, indices, more] =
                member.own.map(|own| own.map(|own| own.slot));
            (destination, source, indices.or(more), member.own[1].map(|own| own.offset))
        });

        let (mut commands, mut group) = (Vec::new(), Group::default());
        for member in members {
            let Some(member) = group.admit(*member, self) else { continue };
            self.close(std::mem::take(&mut group), &mut commands);
            commands.extend(
                group.admit(member, self).map(|member| self.alone(member.alone, member.note)),
            );
        }
        self.close(group, &mut commands);
        commands
    }

    fn close(&mut self, group: Group, commands: &mut Vec<Noted>) {
        let Group { members, bindings, workgroups, .. } = group;
        if members.len() < self.emitter.tuning.fewest_merged {
            return commands
                .extend(members.into_iter().map(|member| self.alone(member.alone, member.note)));
        }
        let is_simple = |member: &Member| member.runs.fits(forms::SIMPLE_TABLE);
        let simple = members.iter().all(is_simple) && self.emitter.may_use(&table_kernel(true));

        // The directory comes first.
        let mut words = Words(vec![0; workgroups as usize]);
        let (mut first, mut notes) = (0, Vec::new());
        for mut member in members {
            let (record, count) = (words.0.len() as u32, member.workgroups() as usize);
            words.0[first..first + count].fill(record);
            words.push([first as i64]);
            let shared = [0, 1, 2, 2].map(|at| bindings[at]);
            let lead = |at: usize| {
                member.own[at]
                    .zip(shared[at])
                    .map_or(0, |(own, shared)| (own.offset - shared.offset) as i64)
            };
            member.runs.rebase([0, 1, 2, 3].map(lead));
            member.runs.write(&mut words, table_forms(simple), true, !simple);
            notes.push(member.note);
            first += count;
        }

        let [source, destination, indices] = bindings;
        let dispatch = self.emitter.sized(
            table_kernel(simple),
            [source, destination, indices, Some(self.parameters.add(&words.0))],
            Words::of([workgroups]),
            workgroups * i64::from(WORKGROUP_SIZE),
        );
        commands.push((Command::Dispatch(dispatch), notes));
    }
}

fn table_forms(simple: bool) -> (MapForm, Form) {
    if simple { forms::SIMPLE_TABLE } else { forms::ANY_MOVE }
}

/// Members differ in their units, so that is a parameter. Simple ones are dense slices, pads and transposes.
pub fn table_kernel(simple: bool) -> Kernel {
    let (map, runs) = table_forms(simple);
    let cast = if simple { 0 } else { forms::ANY_CAST };
    Kernel::new(
        Shader::MoveTable,
        WORKGROUP_SIZE,
        &[0, map.0 as u32, map.1.bits(), runs.bits(), cast],
    )
}
