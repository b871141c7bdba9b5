//! `encode_blocks.comp`: floats to quantised blocks, an invocation for each block.

use super::bound::{Bound, is_aligned};
use crate::plan::kernels::prelude::*;
use crate::types::BlockFormat;
use glsl::encode_blocks::{BLOCKS, Constants};

pub fn dispatch(bound: &Bound, format: BlockFormat, target: &Target) -> Dispatch {
    let (words, converted) = bound.begin(loads_quads(bound).into(), |_| {});
    bound.dispatch(pipeline(converted, format), words, BLOCKS, target)
}

pub fn loads_quads(bound: &Bound) -> bool {
    !bound.is_general && is_aligned(bound.x.map.last(), 4)
}

pub fn pipeline(converted: glsl::converted::Constants, format: BlockFormat) -> PipelineKey {
    PipelineKey::new(Constants { converted, format }, BLOCKS as u32)
}
