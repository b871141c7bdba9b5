//! Small slices, pads and transposes into contiguous chunks are one dispatch of `move_linear_table.comp`.

use super::{Merger, Noted};
use crate::DType;
use crate::map::Stage;
use crate::plan::emitter::Emitter;
use crate::plan::job::Job;
use crate::plan::kernel::{MapForm, Words, forms};
use crate::plan::moves::chunks;
use crate::plan::task::Linear;
use crate::plan::{Area, Binding, Command, Kernel, Shader};

const CHUNKS_PER_WORKGROUP: i64 = 256;
/// An invocation loads this many words, however few its record has.
const RECORD_WORDS: i64 = 32;

impl Emitter<'_> {
    /// Whether the kernel can do a widened job, in its own unit and in words.
    pub fn suits_linear_table(&self, job: &Job) -> bool {
        let Job { slot, target, map, unit, .. } = job;
        let [stage] = &map.stages[..] else { return false };
        *unit >= 4
            && map.slot.is_some()
            && map.cast_from.is_none()
            && super::table::is_small(job)
            && target.is_contiguous()
            && self.is_in_chunks(*slot, target.span(), *unit)
            // Counting in words may add an axis, and repeats one word of the fill.
            && stage.axes.len() <= 4
            && (map.dtype.bytes() <= 4 || stage.is_plain())
            && !MapForm::choose(forms::LINEAR_TABLE, map).1.is_general()
    }
}

struct Member {
    linear: Linear,
    note: usize,
    /// Its source and its destination, and where the slot of each starts in its area.
    bindings: [Binding<Area>; 2],
    starts: [u64; 2],
}

impl Member {
    fn chunks(&self) -> i64 {
        chunks(self.linear.bytes[1].size as i64)
    }

    fn workgroups(&self) -> i64 {
        (self.chunks() + CHUNKS_PER_WORKGROUP - 1) / CHUNKS_PER_WORKGROUP
    }

    /// Its stage, counted in `unit`s from the start of `binding`.
    fn source(&self, unit: i64, binding: Binding<Area>) -> Option<Stage> {
        let Job { map, unit: own, .. } = &self.linear.it.piece;
        let mut stage = match own / unit {
            1 => map.last().clone(),
            factor => map.last().subdivided(factor, DType::U32)?,
        };
        stage.offset += (self.starts[0] as i64 - binding.offset as i64) / unit;
        stage.collapse_fully();
        Some(stage)
    }
}

impl Merger<'_> {
    /// Returns the dispatches, and the moves that have fewer than `fewest` to share one with.
    pub(super) fn merge_linear(
        &mut self,
        moves: Vec<(Linear, usize)>,
        fewest: usize,
    ) -> (Vec<Noted>, Vec<(Linear, usize)>) {
        if moves.len() < fewest {
            return (Vec::new(), moves);
        }
        let mut members: Vec<_> = moves.into_iter().map(|it| self.member(it)).collect();
        members.sort_by_cached_key(|Member { bindings: [from, to], .. }| {
            (to.slot, from.slot, to.offset)
        });

        let (mut commands, mut is_merged) = (Vec::new(), Vec::new());
        while is_merged.len() < members.len() {
            let rest = &members[is_merged.len()..];
            let (count, shared) = self.leading_group(rest);
            let command = (count >= fewest).then(|| self.linear_table(&rest[..count], shared));
            is_merged.resize(is_merged.len() + count, matches!(command, Some(Some(_))));
            commands.extend(command.flatten());
        }
        let left = members.into_iter().zip(is_merged).filter(|(_, is_merged)| !is_merged);
        (commands, left.map(|(member, _)| (member.linear, member.note)).collect())
    }

    fn member(&self, (linear, note): (Linear, usize)) -> Member {
        let own = linear
            .bytes
            .map(|it| Binding { writes: it.writes, ..self.emitter.bind(it.slot, it.span(), 1) });
        let bindings = own.map(|own| self.placement.binding(own));
        let starts = [0, 1].map(|at| bindings[at].offset - own[at].offset);
        Member { linear, note, bindings, starts }
    }

    /// How many of the first members fit one dispatch, at least one, and its bindings.
    fn leading_group(&self, members: &[Member]) -> (usize, [Binding<Area>; 2]) {
        let room = &self.emitter.room;
        let (mut shared, mut workgroups) = (members[0].bindings, 0);
        for (count, member) in members.iter().enumerate() {
            let hulls = [0, 1].map(|at| shared[at].hull(member.bindings[at]));
            workgroups += member.workgroups();
            let table_bytes = 4 * (workgroups + RECORD_WORDS * (count as i64 + 2));
            let fits = [0, 1].iter().all(|&at| shared[at].slot == member.bindings[at].slot)
                && hulls.iter().all(|hull| hull.size as i64 <= room.binding_bytes)
                && table_bytes <= room.binding_bytes
                && workgroups * i64::from(super::table::WORKGROUP_SIZE) <= room.units;
            if !fits {
                return (count.max(1), shared);
            }
            shared = hulls;
        }
        (members.len(), shared)
    }

    /// `None` if no kernel for it may be used.
    fn linear_table(&mut self, members: &[Member], shared: [Binding<Area>; 2]) -> Option<Noted> {
        let unit =
            if members.iter().all(|member| member.linear.it.piece.unit == 16) { 16 } else { 4 };
        let stages = members.iter().map(|member| member.source(unit, shared[0]));
        let stages = stages.collect::<Option<Vec<_>>>()?;
        let kernel = |&MapForm(_, form): &MapForm| {
            let constants = [unit as u32, 1, form.bits(), CHUNKS_PER_WORKGROUP as u32];
            let size = self.emitter.tuning.table_workgroup_size;
            let kernel = Kernel::new(Shader::MoveLinearTable, size, &constants);
            let suits = stages.iter().all(|stage| form.fits(stage));
            (suits && self.emitter.may_use(&kernel)).then_some((form, kernel))
        };
        let (form, kernel) = forms::LINEAR_TABLE.iter().find_map(kernel)?;

        let workgroups: i64 = members.iter().map(Member::workgroups).sum();
        let (mut words, mut first) = (Words(vec![0; workgroups as usize]), 0);
        for (member, stage) in members.iter().zip(&stages) {
            let (record, end) = (words.0.len() as u32, first + member.workgroups() as usize);
            words.0[first..end].fill(record);
            let byte = member.starts[1] + member.linear.bytes[1].offset - shared[1].offset;
            words.push([first as i64, stage.size(), byte as i64 / 16]);
            words.stage(form, stage);
            first = end;
        }
        words.push([0; RECORD_WORDS as usize]);

        let bindings =
            [Some(shared[0]), Some(shared[1]), None, Some(self.parameters.add(&words.0))];
        let invocations = workgroups * i64::from(kernel.workgroup_size());
        let dispatch = self.emitter.sized(kernel, bindings, Words::of([workgroups]), invocations);
        Some((Command::Dispatch(dispatch), members.iter().map(|member| member.note).collect()))
    }
}
