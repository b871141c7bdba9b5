//! Arithmetic scatters: sorts the tuples by key, and reduces each key's updates by a fixed tree.

use super::bins::bins_kernel;
use super::{ENTRY_BYTES, Keys, tuples_and_columns};
use crate::map::Stage;
use crate::plan::emitter::Emitter;
use crate::plan::job::Job;
use crate::plan::kernel::{Words, forms};
use crate::plan::room::Room;
use crate::plan::window::Cut;
use crate::plan::{Binding, Kernel, Reduction, Shader};
use crate::{DType, Reduce};

// In the order of their numbers in `glsl/ops/scatter_nd.glsl`.
const TYPES: [DType; 6] = [DType::F32, DType::F16, DType::BF16, DType::I32, DType::U32, DType::I64];
const REDUCTIONS: [Reduce; 5] = [Reduce::Sum, Reduce::Mean, Reduce::Mul, Reduce::Min, Reduce::Max];

impl Reduce {
    pub(crate) fn is_defined_for(self, dtype: DType) -> bool {
        self == Self::Replace || TYPES.contains(&dtype)
    }
}

/// What stays the same through every piece of one scatter.
#[derive(Clone, Copy)]
pub struct Tree {
    /// The specialisation constants for the type and for reducing four elements at once.
    pub constants: [u32; 2],
    /// The parameters for the reduction and for including the base.
    pub rule: [i64; 2],
    /// The bytes of a unit while it is being reduced.
    pub value_bytes: i64,
    pub unit_elements: i64,
    block: i64,
    pub unique: bool,
}

impl Tree {
    fn blocks(&self, entries: i64) -> i64 {
        (entries + self.block - 1) / self.block
    }

    /// What a level hands on: the number of entries, where its values start, and its size in bytes.
    fn carry(&self, entries: i64, columns: i64) -> Option<(i64, i64, i64)> {
        let carried = 2 * self.blocks(entries);
        let first_value = carried * ENTRY_BYTES / self.value_bytes;
        let bytes = (first_value + carried * columns) * self.value_bytes;
        (!self.unique && entries > self.block).then_some((carried, first_value, bytes))
    }

    /// A cut towards updates that one pass up the tree can reduce.
    fn cut_for_round(&self, job: &Job, room: &Room, most_tuples: i64) -> Option<Cut> {
        let tuples = job.tuple_count();
        let carry = self.carry(tuples, job.target.size() / tuples);
        let carry_fits = carry.is_none_or(|(.., bytes)| bytes <= room.binding_bytes);
        job.cut_for_tuples(room, if carry_fits { most_tuples } else { most_tuples.min(tuples / 2) })
            .or_else(|| job.cut_for_count(0..job.target.axes.len(), room.units))
            .or_else(|| job.cut_for_source(room))
    }
}

impl Emitter<'_> {
    pub(super) fn reduce(&mut self, mut job: Job, reduction: Reduction) {
        let dtype = job.map.dtype;
        let quads = !self.is_general && dtype.size() <= 4 && job.widen_by(4);
        let tree = Tree {
            constants: [number_of(dtype, &TYPES), quads.into()],
            rule: [number_of(reduction.reduce, &REDUCTIONS).into(), reduction.include_base.into()],
            value_bytes: dtype.bytes().max(4) * if quads { 4 } else { 1 },
            unit_elements: if quads { 4 } else { 1 },
            block: self.tuning.reduce_block,
            unique: reduction.unique,
        };
        let (room, most_tuples) = (self.room, self.most_tuples());
        let find_round = |job: &Job| tree.cut_for_round(job, &room, most_tuples);

        for mut part in job.split(|job| job.cut_for_target(&room)) {
            if find_round(&part).is_none() {
                let destination = self.bind_data(part.slot, &mut part.target, part.unit);
                self.reduce_round(part, &tree, destination.for_writing(), false);
                continue;
            }
            // Rounding to 16 bits, dividing and including the base must each happen once. So the
            // rounds add to a total and a count for every address, and a last dispatch finishes them.
            let total_bytes = tree.value_bytes + 4;
            let most_totals = room.capacity(total_bytes).min(room.units);
            for mut part in part.split(|job| job.cut_for_target_span(most_totals)) {
                let destination = self.bind_data(part.slot, &mut part.target, part.unit);
                let span = part.target.span();
                let totals = self.zeroed_scratch_binding(span.len() * total_bytes / 4);
                part.target.offset -= span.low;
                for round in part.split(find_round) {
                    self.reduce_round(round, &tree, totals.for_writing(), true);
                }
                let mut words = Words::of([span.len(), span.low]);
                words.push(tree.rule);
                let bindings = [Some(totals), Some(destination.for_writing()), None, None];
                self.dispatch(
                    self.kernel(Shader::ScatterFinish, &tree.constants),
                    bindings,
                    words,
                    span.len(),
                );
            }
        }
    }

    pub(super) fn general_reduce_kernels(&self, dtype: DType) -> impl Iterator<Item = Kernel> {
        let (number, form) = (number_of(dtype, &TYPES), forms::GENERAL.bits());
        let levels = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[is_first, into_totals]| {
            self.kernel(Shader::ScatterReduce, &[number, 0, is_first, into_totals, form])
        });
        let bins =
            (self.tuning.most_bins > 0).then(|| bins_kernel([number, 0], [forms::GENERAL; 2]));
        levels.into_iter().chain(bins).chain([self.kernel(Shader::ScatterFinish, &[number, 0])])
    }

    /// The job's target must already be relative to `destination`.
    fn reduce_round(&mut self, job: Job, tree: &Tree, destination: Binding, into_totals: bool) {
        let rank = job.tuple_rank();
        let (Some(slot), mut updates) = (job.map.slot, job.map.last().clone()) else { return };
        let mut values = self.bind_data(slot, &mut updates, job.unit);
        let (tuples, mut columns) = tuples_and_columns(job.target, rank);
        let (update_rows, mut value_columns) = tuples_and_columns(updates, rank);
        let (keys, width) = (Keys::of(tuples), columns.size());
        columns.offset = keys.base;
        // The values' columns have no more axes than these, so one form serves both.
        let form = self.form(forms::UPDATES, &columns);
        let carried_columns = |offset| Stage { offset, ..Stage::row_major([width].into_iter()) };

        let bins = self.bin(&keys, values, [&update_rows, &value_columns], tree);
        let has_updates = bins.is_none();
        let mut entries = match bins {
            Some((bins, first_value)) => {
                (values, value_columns) = (bins.binding, carried_columns(first_value));
                bins
            }
            None => {
                let entries = self.entries(keys, update_rows);
                if tree.unique { entries } else { self.sort(entries) }
            }
        };

        for is_first in [has_updates].into_iter().chain(std::iter::repeat(false)) {
            let carry = tree.carry(entries.count, width);
            let carry = carry.map(|(count, first_value, bytes)| {
                (count, first_value, self.scratch_binding(bytes))
            });
            let invocations = tree.blocks(entries.count) * width;
            let mut words = Words::of([invocations]);
            words.extent(width);
            words.push([entries.count, tree.block, entries.dropped, entries.stride]);
            words.push(tree.rule);
            words.push([carry.map_or(0, |(_, first_value, _)| first_value)]);
            words.stage(form, &value_columns);
            words.stage(form, &columns);

            let constants =
                [&tree.constants[..], &[is_first.into(), into_totals.into(), form.bits()]].concat();
            // With nothing to carry, that binding still has to be one that this dispatch may write.
            let carried = carry.map_or(destination, |(.., binding)| binding.for_writing());
            let bindings = [values, destination, entries.binding, carried].map(Some);
            self.dispatch(
                self.kernel(Shader::ScatterReduce, &constants),
                bindings,
                words,
                invocations,
            );

            let Some((count, first_value, binding)) = carry else { return };
            (entries.count, entries.binding, values) = (count, binding, binding);
            value_columns = carried_columns(first_value);
        }
    }
}

fn number_of<T: PartialEq>(item: T, list: &[T]) -> u32 {
    list.iter().take_while(|other| **other != item).count() as u32
}
