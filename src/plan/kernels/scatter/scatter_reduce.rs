//! `scatter_reduce.comp`: one tier of the tree, a workgroup for each few columns of each stretch of entries.

use super::{Tier, Tree, UPDATE_FORMS};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::Entries;
use glsl::{operands, scatter_reduce::Constants};

/// Where a round's finished reductions go.
pub struct TreeOutput {
    pub binding: Binding,
    /// Whether they are added to running totals, rather than stored as elements.
    pub into_totals: bool,
    /// Key `k` has its columns at these addresses plus `k * key_stride`.
    pub columns: Stage,
    pub key_stride: i64,
}

/// Returns the next tier, unless this is the last.
pub fn add(
    tree: &Tree,
    tier: Tier,
    results: &TreeOutput,
    target: &mut Target,
    tasks: &mut Vec<Task>,
) -> Option<Tier> {
    let (Tier { entries, is_first, .. }, width) = (&tier, results.columns.size());
    let carry = tree.carry(entries.count, width).map(|(count, first_value, bytes)| {
        let entries = Entries { binding: target.new_scratch(bytes), count, ..*entries };
        Tier::carried(entries, first_value, width)
    });
    // The values' columns have no more axes than the results', so one form serves both.
    let fastest = Form::choose(UPDATE_FORMS, &results.columns);
    let pipeline = |form| pipeline(tree, [*is_first, results.into_totals], form, target);
    let form = target
        .usable(fastest, Form::GENERAL, |form| {
            if tree.is_by_address { pipeline(form).by_address() } else { pipeline(form) }
        })
        .0;
    let (team, stretch) = (tree.team(width), tree.stretch(entries.count, width));
    let column_groups = div_ceil(width, team);
    let workgroups = div_ceil(entries.count, stretch) * column_groups;
    let mut words = Parameters::of([workgroups]);
    words.divisor(team);
    words.divisor(column_groups);
    words.push([width, entries.count, stretch]);
    words.divisor(tree.workgroup_size / team);
    words.push([entries.dropped, results.key_stride]);
    words.push(tree.rule());
    words.push([
        carry.as_ref().map_or(0, |carry| carry.columns.offset),
        (!tree.reduction.unique).into(),
    ]);
    if let Some([first_row, row_length]) = tier.weighted_rows {
        words.push([first_row]);
        words.divisor(row_length);
    }
    words.stage(form, &tier.columns);
    words.stage(form, &results.columns);
    // With nothing to carry, that binding still has to be one that this dispatch may write.
    let (pipeline, mut unused) = (pipeline(form), results.binding);
    if tree.is_by_address {
        unused = target.new_scratch(16).for_writing();
    }
    let carried = carry.as_ref().map_or(unused, |carry| carry.values.for_writing());
    let bindings = [tier.values, results.binding, entries.binding, carried].map(Some);
    let mut dispatch = target.dispatch(pipeline, bindings, words, workgroups * tree.workgroup_size);
    if tree.is_by_address {
        // Only the destination goes by address.
        let values = dispatch.bindings[0].take();
        dispatch = dispatch.by_address();
        dispatch.bindings[0] = values;
    }
    tasks.push(dispatch.into());
    carry
}

pub fn pipeline(tree: &Tree, flags: [bool; 2], column_form: Form, target: &Target) -> PipelineKey {
    let [first_tier, into_totals] = flags;
    let weighted = tree.weighted.filter(|_| first_tier);
    let (weighted, value_dtype) = (weighted.is_some(), weighted.unwrap_or(tree.constants.dtype));
    let operands = operands::Constants {
        reduced: tree.constants,
        first_tier,
        column_form,
        weighted,
        value_dtype,
    };
    target.pipeline(Constants { operands, into_totals })
}
