//! `move_strided.comp`: any move. It is the slowest kernel, and merges a word that it shares atomically.

use super::runs::{Runs, RunsForm};
use crate::plan::kernels::prelude::*;
use glsl::move_strided::Constants;

pub const SOURCES: &[MapForm] = &[
    Form::new(3, PADS).times(1),
    Form::new(3, WINDOWS).with_lookup(1).times(1),
    Form::new(2, WINDOWS).with_lookup(2).times(1),
];
const RUN_STARTS: &[Form] = &[Form::new(2, 0), Form::new(1, 0).with_lookup(1)];

pub fn dispatch(piece: Move, bindings: Bindings, target: &Target) -> Dispatch {
    let runs = Runs::of(piece);
    let form = RunsForm {
        source: MapForm::choose(SOURCES, &runs.source),
        starts: Form::choose(RUN_STARTS, &runs.starts),
        unit: Some(runs.unit),
        cast: CastTypes::of(&runs.source),
    };
    in_form(&runs, form, bindings, target)
}

/// The same with the one pipeline that can do every move.
pub fn general_dispatch(piece: Move, target: &Target) -> Dispatch {
    let (runs, bindings) = Runs::bind(piece, target);
    in_form(&runs, RunsForm::GENERAL, bindings, target)
}

pub fn general_pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants { runs: RunsForm::GENERAL.constants() })
}

fn in_form(runs: &Runs, form: RunsForm, bindings: Bindings, target: &Target) -> Dispatch {
    let mut words = Parameters::of([]);
    runs.write(&mut words, form);
    let pipeline = target.pipeline(Constants { runs: form.constants() });
    target.dispatch(pipeline, bindings, words, runs.invocations())
}
