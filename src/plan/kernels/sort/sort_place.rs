//! `sort_place.comp`: moves each entry to its place for one digit, a workgroup for each tile.

use super::Digit;
use crate::plan::kernels::prelude::*;
use glsl::{radix::WORKGROUP_SIZE, sort_place::Constants};

pub(super) fn dispatch(
    digit: Digit,
    counts: Binding,
    sorted: Binding,
    target: &Target,
) -> Dispatch {
    let bindings = [Some(digit.entries.binding), Some(sorted.for_writing()), Some(counts), None];
    target.dispatch(pipeline(), bindings, digit.parameters(), digit.workgroups() * WORKGROUP_SIZE)
}

pub fn pipeline() -> PipelineKey {
    PipelineKey::new(Constants {}, WORKGROUP_SIZE as u32)
}
