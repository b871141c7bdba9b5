//! `sample_image.comp`: sampling from an image into a buffer.

use crate::plan::kernels::prelude::*;

pub fn pipeline(sampled: glsl::sampled::Constants, target: &Target) -> PipelineKey {
    target.pipeline(glsl::sample_image::Constants { sampled })
}
