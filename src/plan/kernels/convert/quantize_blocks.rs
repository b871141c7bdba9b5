//! `quantize_blocks.comp`: each block's scale or its quantised elements, by a team of invocations.

use super::bound::{Bound, is_aligned};
use crate::plan::kernels::prelude::*;
use glsl::block_scales::WORKGROUP_SIZE;
use glsl::{converted, quantize_blocks::Constants};

/// What an invocation takes of a block, unless that is too long for a workgroup.
const ELEMENTS_EACH: u64 = 16;

pub fn dispatch(
    bound: &Bound,
    length: i64,
    factor: f32,
    stores_scales: bool,
    target: &Target,
) -> Dispatch {
    let (words, converted, each) = describe(bound, length, factor, stores_scales);
    bound.dispatch(pipeline(converted, stores_scales), words, each, target)
}

/// The parameters and constants of a kernel that includes `block_scales.glsl`, and the blocks of each workgroup.
pub fn describe(
    bound: &Bound,
    length: i64,
    factor: f32,
    only_scales: bool,
) -> (Parameters, converted::Constants, i64) {
    let in_quads = !bound.is_general
        && length % 4 == 0
        && is_aligned(bound.x.map.last(), 4)
        && (only_scales || is_aligned(&bound.destination, 4));
    let team =
        ((length as u64).div_ceil(ELEMENTS_EACH).next_power_of_two() as i64).min(WORKGROUP_SIZE);
    let (words, constants) = bound.begin(in_quads.into(), |words| {
        words.divisor(team);
        words.push([bound.destination.size(), length]);
        words.floats([factor]);
    });
    (words, constants, WORKGROUP_SIZE / team)
}

pub fn pipeline(converted: converted::Constants, stores_scales: bool) -> PipelineKey {
    PipelineKey::new(Constants { converted, stores_scales }, WORKGROUP_SIZE as u32)
}
