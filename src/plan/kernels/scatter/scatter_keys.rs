//! `scatter_keys.comp`: an entry for each tuple, an invocation for each.

use super::{TUPLE_FORMS, UPDATE_FORMS};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::Entries;
use crate::plan::split::{ENTRY_BYTES, Keys};
use glsl::scatter_keys::Constants;

/// `payload` gives the second word of each tuple's entry.
pub fn add(keys: Keys, mut payload: Stage, target: &mut Target, tasks: &mut Vec<Task>) -> Entries {
    let Keys { stage: mut tuples, dropped, .. } = keys;
    payload.collapse();
    let count = tuples.size();
    let binding = target.new_scratch(count * ENTRY_BYTES);
    let bindings = [None, Some(binding.for_writing()), None, target.bind_indices(&mut tuples)];
    let fastest = [Form::choose(TUPLE_FORMS, &tuples), Form::choose(UPDATE_FORMS, &payload)];
    let (forms, pipeline) =
        target.usable(fastest, [Form::GENERAL; 2], |forms| pipeline(forms, target));
    let mut words = Parameters::of([count, dropped]);
    words.stage(forms[0], &tuples);
    words.stage(forms[1], &payload);
    tasks.push(target.dispatch(pipeline, bindings, words, count).into());
    Entries { binding, count, dropped }
}

pub fn pipeline([key_form, payload_form]: [Form; 2], target: &Target) -> PipelineKey {
    target.pipeline(Constants { key_form, payload_form })
}
