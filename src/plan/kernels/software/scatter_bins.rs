//! `scatter_bins.comp`: many narrow updates of few keys, which each invocation reduces into bins of its own.

use crate::plan::kernels::prelude::*;
use crate::plan::kernels::scatter::{TUPLE_FORMS, Tier, Tree, UPDATE_FORMS};
use crate::plan::kernels::sort::Entries;
use crate::plan::split::{ENTRY_BYTES, Keys};
use glsl::{operands, scatter_bins::Constants};

const MAX_KEYS: i64 = 512;
/// With more elements in a row, sorting costs little for each.
const MAX_ELEMENTS: i64 = 8;
/// A block has at least this many tuples for each bin, so that clearing and reducing the bins costs little.
const TUPLES_PER_BIN: i64 = 8;
/// Lavapipe ends an invocation's loops after 65,535 iterations in all.
const MAX_ITERATIONS: i64 = 60_000;
/// There are few invocations, and they should spread over all cores.
const WORKGROUP_SIZE: u32 = 8;

/// The choice must be the same with and without quads. Otherwise a float sum's order, and so its bits, would
/// differ.
pub fn dispatch(
    tree: &Tree,
    keys: &Keys,
    values: Binding,
    [rows, columns]: [&Stage; 2],
    target: &mut Target,
) -> Option<(Dispatch, Tier)> {
    let (dropped, tuples, width) = (keys.dropped, keys.stage.size(), columns.size());
    let elements = width * if tree.constants.quads { 4 } else { 1 };
    if tree.reduction.unique || dropped > MAX_KEYS || elements > MAX_ELEMENTS {
        return None;
    }
    let block = (TUPLES_PER_BIN * dropped).max(tree.block);
    let block = block.min(longest_block(keys, rows.axes.len() as i64, elements));
    // An odd number spreads the bins of one block over a cache's sets.
    let blocks = (tuples / block + 1) | 1;
    let count = dropped * blocks;
    let suits = block >= 2 * dropped
        && tuples >= 2 * block
        && count * (ENTRY_BYTES + width * tree.value_bytes) + 16 <= target.limits.binding_bytes;
    if !suits {
        return None;
    }

    let first_value = (count * ENTRY_BYTES + tree.value_bytes - 1) / tree.value_bytes;
    let binding = target.new_scratch((first_value + count * width) * tree.value_bytes);
    let (mut keys, mut rows) = (keys.stage.clone(), rows.clone());
    rows.collapse();
    let bindings =
        [Some(values), Some(binding.for_writing()), None, target.bind_indices(&mut keys)];
    let longer = if rows.axes.len() > columns.axes.len() { &rows } else { columns };
    let fastest = [Form::choose(TUPLE_FORMS, &keys), Form::choose(UPDATE_FORMS, longer)];
    let (forms, pipeline) =
        target.usable(fastest, [Form::GENERAL; 2], |forms| pipeline(tree, forms));
    let mut words =
        Parameters::of([blocks, width, tuples, block, dropped, tree.rule()[0], first_value]);
    words.stage(forms[0], &keys);
    words.stage(forms[1], &rows);
    words.stage(forms[1], columns);
    let bins = Tier::carried(Entries { binding, count, dropped }, first_value, width);
    Some((target.dispatch(pipeline, bindings, words, blocks), bins))
}

/// The most tuples that keep the general kernel within [`MAX_ITERATIONS`]. There a stage loops over its
/// axes and its index coordinates, and each of those loops takes one more iteration to end.
fn longest_block(keys: &Keys, tuple_rank: i64, elements: i64) -> i64 {
    let depth = keys.stage.lookup.as_ref().map_or(0, |lookup| lookup.coordinates.len() as i64);
    let stage = |rank: i64| rank.max(1) + 2;
    let column = stage(elements.ilog2().into()) + 1;
    let tuple = 2 * stage(tuple_rank) + depth + elements * column + 1;
    (MAX_ITERATIONS - keys.dropped * (elements + 2)) / tuple
}

/// There are never more bins than tuples.
pub fn max_scratch(tree: &Tree, tuples: i64, columns: i64) -> i64 {
    tuples * (ENTRY_BYTES + columns.min(MAX_ELEMENTS) * tree.value_bytes)
}

pub fn general_pipeline(tree: &Tree) -> PipelineKey {
    pipeline(tree, [Form::GENERAL; 2])
}

fn pipeline(tree: &Tree, [key_form, column_form]: [Form; 2]) -> PipelineKey {
    let operands = operands::Constants { reduced: tree.constants, first_tier: true, column_form };
    PipelineKey::new(Constants { operands, key_form }, WORKGROUP_SIZE)
}
