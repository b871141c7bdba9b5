//! `store_image.comp`: sampling from a buffer into a storage image.

use crate::plan::kernels::prelude::*;

pub fn pipeline(sampled: glsl::sampled::Constants, target: &Target) -> PipelineKey {
    target.pipeline(glsl::store_image::Constants { sampled })
}
