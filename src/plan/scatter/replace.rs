//! `replace`: drops every tuple but the last for each key, and moves the rest like unique ones.

use super::sort::FEW_ENTRIES;
use super::{Entries, Keys, tuples_and_columns};
use crate::DType;
use crate::map::{Axis, Coordinate, IndexRule, Lookup, Slot, Stage, Step};
use crate::plan::Shader;
use crate::plan::emitter::Emitter;
use crate::plan::job::Job;
use crate::plan::kernel::Words;

/// A table with a word for each key beats sorting while it has at most this many for each entry.
const TABLE_WORDS_PER_ENTRY: i64 = 16;

impl Emitter<'_> {
    pub(super) fn replace(&mut self, job: Job) {
        let (room, most_tuples) = (self.room, self.most_tuples());
        // Later pieces have later tuples, so they rightly overwrite earlier ones.
        let find_cut = |job: &Job| {
            job.cut_for_target(&room).or_else(|| job.cut_for_tuples(&room, most_tuples))
        };
        for piece in job.split(find_cut) {
            let (tuples, columns) = tuples_and_columns(piece.target.clone(), piece.tuple_rank());
            let positions = Stage::row_major(tuples.extents());
            let entries = self.entries(Keys::of(tuples), positions.clone());

            let (length, step) = (entries.dropped, Step::of(entries.stride));
            let lookup = Lookup {
                slot: self.winning_keys(entries),
                dtype: DType::U32,
                offset: 0,
                rule: IndexRule::default(),
                coordinates: vec![Coordinate { at: 0, length, first: 0, count: length, step }],
            };
            let over_keys = |axis: &Axis| Axis { index_step: axis.step, step: Step::ZERO, ..*axis };
            let axes = positions.axes.iter().map(over_keys).chain(columns.axes).collect();
            let target =
                Stage { lookup: Some(Box::new(lookup)), ..Stage::view(entries.base, axes) };
            self.run(Job { target, ..piece });
        }
    }

    /// The key of each position, or the dropped one if a later position has the same.
    fn winning_keys(&mut self, entries: Entries) -> Slot {
        let Entries { count, dropped, .. } = entries;
        let most_words = (count * TABLE_WORDS_PER_ENTRY).min(self.room.binding_bytes / 4);
        let (entries, table) = if count > FEW_ENTRIES && dropped <= most_words {
            let table = self.zeroed_scratch_binding(dropped);
            let bindings = [Some(entries.binding), Some(table.for_writing()), None, None];
            self.dispatch(
                self.kernel(Shader::ScatterClaim, &[]),
                bindings,
                Words::of([count, dropped]),
                count,
            );
            (entries, Some(table))
        } else {
            (self.sort(entries), None)
        };
        let keys = self.scratch_binding(4 * count);
        let kernel = self.kernel(Shader::ScatterWinners, &[table.is_none().into()]);
        let bindings = [Some(entries.binding), Some(keys.for_writing()), table, None];
        self.dispatch(kernel, bindings, Words::of([count, dropped]), count);
        keys.slot
    }
}
