//! `sort_small.comp`: sorts a few entries in one dispatch, an invocation for each.

use super::Entries;
use crate::plan::kernels::prelude::*;
use glsl::sort_small::Constants;

pub fn dispatch(entries: Entries, sorted: Binding, target: &Target) -> Dispatch {
    let bindings = [Some(entries.binding), Some(sorted.for_writing()), None, None];
    target.dispatch(pipeline(target), bindings, Parameters::of([entries.count]), entries.count)
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants {})
}
