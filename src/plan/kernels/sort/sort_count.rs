//! `sort_count.comp`: counts each digit in each tile, a workgroup for each tile.

use super::Digit;
use crate::plan::kernels::prelude::*;
use glsl::{radix::WORKGROUP_SIZE, sort_count::Constants};

pub(super) fn dispatch(digit: Digit, counts: Binding, target: &Target) -> Dispatch {
    let bindings = [Some(digit.entries.binding), Some(counts.for_writing()), None, None];
    target.dispatch(pipeline(), bindings, digit.parameters(), digit.workgroups() * WORKGROUP_SIZE)
}

pub fn pipeline() -> PipelineKey {
    PipelineKey::new(Constants {}, WORKGROUP_SIZE as u32)
}
