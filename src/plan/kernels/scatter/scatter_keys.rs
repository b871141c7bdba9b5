//! `scatter_keys.comp`: an entry for each tuple, an invocation for each.

use super::{TUPLE_FORMS, UPDATE_FORMS};
use crate::graph::ENTRY_BYTES;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::Entries;
use crate::plan::split::Keys;
use glsl::{keys, scatter_keys::Constants};

/// A kernel that includes `keys.glsl`.
pub type KeyKernel = fn(keys::Constants, &Target) -> PipelineKey;

pub const KERNEL: KeyKernel = |keys, target| target.pipeline(Constants { keys });
pub const GENERAL: keys::Constants =
    keys::Constants { key_form: Form::GENERAL, payload_form: Form::GENERAL };

/// `payload` gives the second word of each tuple's entry.
pub fn add(keys: Keys, payload: Stage, target: &mut Target, tasks: &mut Vec<Task>) -> Entries {
    let invocations = keys.stage.size();
    let (dispatch, entries) = dispatch(KERNEL, keys, payload, invocations, target);
    tasks.push(dispatch.into());
    entries
}

pub fn dispatch(
    kernel: KeyKernel,
    keys: Keys,
    mut payload: Stage,
    invocations: i64,
    target: &mut Target,
) -> (Dispatch, Entries) {
    let Keys { stage: mut tuples, dropped, .. } = keys;
    payload.collapse();
    let count = tuples.size();
    let binding = target.new_scratch(count * ENTRY_BYTES);
    let bindings = [None, Some(binding.for_writing()), None, target.bind_indices(&mut tuples)];
    let fastest = keys::Constants {
        key_form: Form::choose(TUPLE_FORMS, &tuples),
        payload_form: Form::choose(UPDATE_FORMS, &payload),
    };
    let (forms, pipeline) = target.usable(fastest, GENERAL, |forms| kernel(forms, target));
    let mut words = Parameters::of([count, dropped]);
    words.stage(forms.key_form, &tuples);
    words.stage(forms.payload_form, &payload);
    (target.dispatch(pipeline, bindings, words, invocations), Entries { binding, count, dropped })
}
