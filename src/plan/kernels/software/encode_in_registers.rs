//! `encode_in_registers.comp`: floats to quantised blocks, four blocks an invocation.

use crate::plan::kernels::convert::{Bound, encode_blocks};
use crate::plan::kernels::prelude::*;
use crate::types::BlockFormat;
use glsl::encode_in_registers::Constants;

pub fn dispatch(bound: &Bound, format: BlockFormat, target: &Target) -> Dispatch {
    if !encode_blocks::loads_quads(bound) {
        return encode_blocks::dispatch(bound, format, target);
    }
    let (words, converted) = bound.begin(1, |_| {});
    bound.dispatch_lanes(target.pipeline(Constants { converted, format }), words, target)
}
