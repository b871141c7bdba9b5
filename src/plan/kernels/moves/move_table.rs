//! `move_table.comp`: many small moves of any kind in one dispatch.

use super::runs::{Runs, RunsForm};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::{Row, Table, table};
use glsl::move_table::Constants;

/// Enough for dense slices, pads and transposes. Rows differ in their units, so that is a parameter.
const SIMPLE: RunsForm = RunsForm {
    source: Form::new(4, MASKS).times(1),
    starts: Form::new(2, 0),
    unit: None,
    cast: CastTypes::None,
};

pub fn row(piece: &Move, target: &Target) -> Row<Runs> {
    let (runs, bindings) = Runs::bind(piece.clone(), target);
    let (workgroups, max_words) = (table::workgroups(runs.invocations()), runs.max_words());
    Row::new(runs, bindings, workgroups, max_words)
}

pub fn table(rows: &mut [Row<Runs>], target: &Target) -> Option<Table> {
    let is_simple = |Row { prepared: runs, .. }: &Row<Runs>| {
        runs.source.cast_from.is_none()
            && !MapForm::choose(&[SIMPLE.source], &runs.source).form.is_general()
            && SIMPLE.starts.fits(&runs.starts)
    };
    let fastest = if rows.iter().all(is_simple) { SIMPLE } else { RunsForm::GENERAL };
    let (form, pipeline) = target.usable(fastest, RunsForm::GENERAL, pipeline);
    Some(Table::new(pipeline, rows, |row, words| {
        row.prepared.rebase(row.leads);
        row.prepared.write(words, form);
    }))
}

pub(super) fn pipeline(form: RunsForm) -> PipelineKey {
    PipelineKey::new(Constants { runs: form.constants() }, table::WORKGROUP_SIZE)
}
