//! `scatter_claim.comp`: leaves one more than the last position of each key in a zeroed table with a word for each key.

use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::Entries;
use glsl::scatter_claim::Constants;

pub fn dispatch(entries: Entries, claims: Binding, target: &Target) -> Dispatch {
    let Entries { binding, count, dropped } = entries;
    let bindings = [Some(binding), Some(claims.for_writing()), None, None];
    target.dispatch(pipeline(target), bindings, Parameters::of([count, dropped]), count)
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants {})
}
