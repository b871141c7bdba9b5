//! `sample_buffer.comp`: sampling from a buffer into a buffer.

use crate::plan::kernels::prelude::*;

pub fn pipeline(sampled: glsl::sampled::Constants, target: &Target) -> PipelineKey {
    target.pipeline(glsl::sample_buffer::Constants { sampled })
}
