//! `check_table.comp`: many small checks in one dispatch.

use crate::plan::kernels::prelude::*;
use crate::plan::kernels::{Row, Table, table};
use crate::plan::split::IndexCheck;
use glsl::check_table::Constants;

pub fn row(check: &IndexCheck, target: &Target) -> Row<Stage> {
    let mut tuples = check.tuples.clone();
    let bindings = [None, Some(check.verdict), None, target.bind_indices(&mut tuples)];
    let (workgroups, max_words) =
        (table::workgroups(tuples.size()), 3 + Parameters::max_words(&tuples));
    Row::new(tuples, bindings, workgroups, max_words)
}

pub fn table(rows: &mut [Row<Stage>], _: &Target) -> Option<Table> {
    Some(Table::new(pipeline(), rows, |Row { prepared: tuples, leads, .. }, words| {
        let [_, verdict, _, indices] = *leads;
        tuples.rebase_indices(indices);
        words.push([verdict / 4, tuples.size()]);
        words.stage(Form::GENERAL, tuples);
    }))
}

pub(super) fn pipeline() -> PipelineKey {
    PipelineKey::new(Constants { form: Form::GENERAL }, table::WORKGROUP_SIZE)
}
