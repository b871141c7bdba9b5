//! Small checks of indices in the same area are one dispatch of `check_table.comp`.

use super::table::WORKGROUP_SIZE;
use super::{Merger, Noted};
use crate::plan::kernel::{Words, forms};
use crate::plan::task::SmallCheck;
use crate::plan::{Area, Binding, Command, Kernel, Shader};

/// So that the table fits the smallest binding, with tuples of any rank.
const WORDS_EACH: i64 = 256;

struct Member {
    check: SmallCheck,
    note: usize,
    /// Its verdict and its indices.
    own: [Binding<Area>; 2],
}

impl Merger<'_> {
    pub(super) fn merge_checks(&mut self, checks: Vec<(SmallCheck, usize)>) -> Vec<Noted> {
        let member = |(check, note): (SmallCheck, usize)| Member {
            own: [check.verdict, check.indices].map(|binding| self.placement.binding(binding)),
            check,
            note,
        };
        let mut members: Vec<_> = checks.into_iter().map(member).collect();
        members.sort_by_key(|member| member.own[1].slot);

        let room = self.emitter.room;
        let most =
            (room.binding_bytes / (4 * WORDS_EACH)).min(room.units / SmallCheck::MOST_TUPLES);
        let mut groups: Vec<(Vec<Member>, [Binding<Area>; 2])> = Vec::new();
        for member in members {
            let joined = groups.last_mut().and_then(|(group, shared)| {
                let hulls = [0, 1].map(|at| shared[at].hull(member.own[at]));
                let fits = shared[1].slot == member.own[1].slot
                    && (group.len() as i64) < most
                    && hulls.iter().all(|hull| hull.size as i64 <= room.binding_bytes);
                fits.then(|| *shared = hulls).map(|()| group)
            });
            match joined {
                Some(group) => group.push(member),
                None => {
                    let own = member.own;
                    groups.push((vec![member], own));
                }
            }
        }
        groups
            .into_iter()
            .flat_map(|(members, shared)| self.check_together(members, shared))
            .collect()
    }

    fn check_together(
        &mut self,
        members: Vec<Member>,
        [verdicts, indices]: [Binding<Area>; 2],
    ) -> Vec<Noted> {
        if members.len() < self.emitter.tuning.fewest_merged {
            let alone = |it: Member| {
                (self.placement.command(Command::Dispatch(it.check.alone)), vec![it.note])
            };
            return members.into_iter().map(alone).collect();
        }
        let count = |member: &Member| {
            (member.check.tuples.size() as usize).div_ceil(WORKGROUP_SIZE as usize)
        };
        let workgroups: usize = members.iter().map(count).sum();
        let (mut words, mut first, mut notes) = (Words(vec![0; workgroups]), 0, Vec::new());
        for mut member in members {
            let (record, end) = (words.0.len() as u32, first + count(&member));
            words.0[first..end].fill(record);
            let tuples = &mut member.check.tuples;
            if let Some(lookup) = &mut tuples.lookup {
                lookup.offset +=
                    (member.own[1].offset - indices.offset) as i64 / lookup.dtype.bytes();
            }
            words.push([
                first as i64,
                (member.own[0].offset - verdicts.offset) as i64 / 4,
                tuples.size(),
            ]);
            words.stage(forms::GENERAL, tuples);
            notes.push(member.note);
            first = end;
        }
        let bindings = [None, Some(verdicts), Some(indices), Some(self.parameters.add(&words.0))];
        let invocations = workgroups as i64 * i64::from(WORKGROUP_SIZE);
        let dispatch = self.emitter.sized(
            check_table_kernel(),
            bindings,
            Words::of([workgroups as i64]),
            invocations,
        );
        vec![(Command::Dispatch(dispatch), notes)]
    }
}

pub fn check_table_kernel() -> Kernel {
    Kernel::new(Shader::CheckTable, WORKGROUP_SIZE, &[forms::GENERAL.bits()])
}
