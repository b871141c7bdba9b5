//! `check_indices.comp`: finds the first bad tuple of one check.

use crate::plan::kernels::prelude::*;
use crate::plan::kernels::scatter::TUPLE_FORMS;
use crate::plan::split::IndexCheck;
use glsl::check_indices::Constants;

pub fn dispatch(IndexCheck { mut tuples, verdict }: IndexCheck, target: &Target) -> Dispatch {
    let bindings = [None, Some(verdict), None, target.bind_indices(&mut tuples)];
    let fastest = Form::choose(TUPLE_FORMS, &tuples);
    let (form, pipeline) = target.usable(fastest, Form::GENERAL, |form| pipeline(form, target));
    let mut words = Parameters::of([tuples.size()]);
    words.stage(form, &tuples);
    target.dispatch(pipeline, bindings, words, tuples.size())
}

pub(super) fn pipeline(form: Form, target: &Target) -> PipelineKey {
    target.pipeline(Constants { form })
}
