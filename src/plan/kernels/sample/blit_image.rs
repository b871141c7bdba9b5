//! `blit_image.comp`: sampling from an image into a storage image.

use crate::plan::kernels::prelude::*;

pub fn pipeline(sampled: glsl::sampled::Constants, target: &Target) -> PipelineKey {
    target.pipeline(glsl::blit_image::Constants { sampled })
}
