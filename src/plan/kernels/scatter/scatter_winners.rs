//! `scatter_winners.comp`: lists the keys by position, and drops each that a later position also has.

use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::Entries;
use glsl::scatter_winners::Constants;

/// Without `claims`, the entries must be sorted.
pub fn dispatch(
    entries: Entries,
    claims: Option<Binding>,
    to: Binding,
    target: &Target,
) -> Dispatch {
    let bindings = [Some(entries.binding), Some(to.for_writing()), claims, None];
    let words = Parameters::of([entries.count, entries.dropped]);
    target.dispatch(pipeline(claims.is_none(), target), bindings, words, entries.count)
}

pub fn pipeline(sorted: bool, target: &Target) -> PipelineKey {
    target.pipeline(Constants { sorted })
}
