//! Many narrow updates of few keys are reduced into private bins, rather than sorted.

use super::reduce::Tree;
use super::{ENTRY_BYTES, Entries, Keys};
use crate::map::Stage;
use crate::plan::emitter::Emitter;
use crate::plan::kernel::{Form, Words, forms};
use crate::plan::{Binding, Kernel, Shader};

/// Wider rows share the cost of sorting between enough elements.
const MOST_ELEMENTS: i64 = 8;
/// So many tuples for each bin keep the bins' own cost small.
const TUPLES_PER_BIN: i64 = 8;
/// Lavapipe ends an invocation's loops after 65,535 rounds in all.
const MOST_ROUNDS: i64 = 60_000;
/// There are few invocations, and they should spread over all cores.
const WORKGROUP_SIZE: u32 = 8;

impl Emitter<'_> {
    /// The bins as sorted entries, and where their values start; or `None` if it is better to sort.
    ///
    /// That must not depend on whether the tree reduces four elements at once, or its result would.
    pub(super) fn bin(
        &mut self,
        keys: &Keys,
        values: Binding,
        [rows, columns]: [&Stage; 2],
        tree: &Tree,
    ) -> Option<(Entries, i64)> {
        let &Keys { dropped, base, stride, .. } = keys;
        let (tuples, width) = (keys.stage.size(), columns.size());
        let elements = width * tree.unit_elements;
        if tree.unique || dropped > self.tuning.most_bins || elements > MOST_ELEMENTS {
            return None;
        }
        let block = (TUPLES_PER_BIN * dropped).max(self.tuning.reduce_block);
        let block = block.min(longest_block(keys, rows.axes.len() as i64, elements));
        // An odd number spreads the bins of one block over a cache's sets.
        let blocks = (tuples / block + 1) | 1;
        let count = dropped * blocks;
        let suits = block >= 2 * dropped
            && tuples >= 2 * block
            && count * (ENTRY_BYTES + width * tree.value_bytes) + 16 <= self.room.binding_bytes;
        if !suits {
            return None;
        }

        let first_value = (count * ENTRY_BYTES + tree.value_bytes - 1) / tree.value_bytes;
        let binding = self.scratch_binding((first_value + count * width) * tree.value_bytes);
        let (mut keys, mut rows) = (keys.stage.clone(), rows.clone());
        rows.collapse();
        let bindings =
            [Some(values), Some(binding.for_writing()), None, self.bind_indices(&mut keys)];
        let longer = if rows.axes.len() > columns.axes.len() { &rows } else { columns };
        let forms = [self.form(forms::TUPLES, &keys), self.form(forms::UPDATES, longer)];
        let mut words =
            Words::of([blocks, width, tuples, block, dropped, tree.rule[0], first_value]);
        words.stage(forms[0], &keys);
        words.stage(forms[1], &rows);
        words.stage(forms[1], columns);
        self.dispatch(bins_kernel(tree.constants, forms), bindings, words, blocks);
        Some((Entries { binding, count, dropped, base, stride }, first_value))
    }
}

/// The most tuples that keep the general kernel within [`MOST_ROUNDS`]. There a stage loops over its
/// axes and its index coordinates, and each of those loops takes one more round to end.
fn longest_block(keys: &Keys, tuple_rank: i64, elements: i64) -> i64 {
    let depth = keys.stage.lookup.as_ref().map_or(0, |it| it.coordinates.len() as i64);
    let stage = |rank: i64| rank.max(1) + 2;
    let column = stage(elements.ilog2().into()) + 1;
    let tuple = 2 * stage(tuple_rank) + depth + elements * column + 1;
    (MOST_ROUNDS - keys.dropped * (elements + 2)) / tuple
}

pub fn bins_kernel([dtype, quads]: [u32; 2], [keys, values]: [Form; 2]) -> Kernel {
    Kernel::new(Shader::ScatterBins, WORKGROUP_SIZE, &[dtype, quads, 1, keys.bits(), values.bits()])
}
