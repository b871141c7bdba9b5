//! `move_table.comp`: many small moves of any kind in one dispatch.

use super::runs::{Runs, RunsForm};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::{Row, Table, table};
use glsl::move_table::Constants;

/// Enough for dense slices, pads and transposes. Rows differ in their units, so that is a parameter.
const SIMPLE: RunsForm = RunsForm {
    source: Form::new(4, PADS).times(1),
    starts: Form::new(2, 0),
    unit: None,
    cast: CastTypes::None,
};

pub fn row(piece: &Move, target: &Target) -> Row<Runs> {
    let (runs, bindings) = Runs::bind(piece.clone(), target);
    let (workgroups, max_words) = (table::workgroups(runs.invocations()), runs.max_words() + 4);
    Row::new(runs, bindings, workgroups, max_words)
}

pub fn table(rows: &mut [Row<Runs>], target: &Target) -> Option<Table> {
    let (form, pipeline) = target.usable(fastest(rows), RunsForm::GENERAL, pipeline);
    Some(Table::new(pipeline, rows, |row, words| write(row, form, words)))
}

/// The same where each row begins with room for its source's address and its destination's.
pub fn table_by_address(rows: &mut [Row<Runs>], target: &Target) -> Option<Table> {
    let (form, pipeline) =
        target.usable(fastest(rows), RunsForm::GENERAL, |form| pipeline(form).by_address());
    target.may_use(&pipeline).then(|| {
        Table::new(pipeline, rows, |row, words| {
            words.push([0; 4]);
            write(row, form, words);
        })
    })
}

fn fastest(rows: &[Row<Runs>]) -> RunsForm {
    let is_simple = |Row { prepared: runs, .. }: &Row<Runs>| {
        runs.source.cast_from.is_none()
            && !MapForm::choose(&[SIMPLE.source], &runs.source).form.is_general()
            && SIMPLE.starts.fits(&runs.starts)
    };
    if rows.iter().all(is_simple) { SIMPLE } else { RunsForm::GENERAL }
}

fn write(row: &mut Row<Runs>, form: RunsForm, words: &mut Parameters) {
    row.prepared.rebase(row.leads);
    row.prepared.write(words, form);
}

pub(super) fn pipeline(form: RunsForm) -> PipelineKey {
    PipelineKey::new(Constants { runs: form.constants() }, table::WORKGROUP_SIZE)
}
