//! `scatter_atomic_float.comp`: what `scatter_atomic` does, for an f32 sum that may be `unordered`.

use crate::plan::kernels::prelude::*;
use glsl::scatter_atomic_float::Constants;

pub fn pipeline(updates: glsl::updates::Constants, target: &Target) -> PipelineKey {
    target.pipeline(Constants { updates })
}
