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
        let block = (TUPLES_PER_BIN * dropped).max(self.tuning.reduce_block);
        // An odd number spreads the bins of one block over a cache's sets.
        let blocks = (tuples / block + 1) | 1;
        let count = dropped * blocks;
        let suits = !tree.unique
            && dropped <= self.tuning.most_bins
            && width * tree.unit_elements <= MOST_ELEMENTS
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

pub fn bins_kernel([dtype, quads]: [u32; 2], [keys, values]: [Form; 2]) -> Kernel {
    Kernel::new(Shader::ScatterBins, WORKGROUP_SIZE, &[dtype, quads, 1, keys.bits(), values.bits()])
}
