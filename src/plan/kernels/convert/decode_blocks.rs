//! `decode_blocks.comp`: quantised blocks to floats, four groups an invocation.

use super::bound::{Bound, is_aligned};
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::moves::last_word;
use crate::plan::kernels::prelude::*;
use crate::types::BlockFormat;
use glsl::decode_blocks::Constants;

pub fn dispatch(whole: &Bound, format: BlockFormat, target: &Target) -> Dispatch {
    let (bound, quads) = whole.in_groups(4 / whole.dtype.bytes(), |mut bound, length| {
        bound.x.map = bound.x.map.starts_of(length, Stride::ZERO)?;
        let positions = bound.coefficients[0].as_mut()?;
        positions.map = positions.map.in_groups(length)?;
        Some(bound)
    });
    let positions = bound.coefficients[0].as_ref().expect("decoding has positions");
    let (mut words, converted) = bound.begin(quads, |_| {});
    let (position_form, position_traits) =
        (bound.form_of(Some(positions)), bound.traits(positions.traits, &mut words));
    words.map(position_form, &positions.map);
    words.push([bound.bindings[0].map_or(0, last_word)]);

    let is_kept = |bytes: &u32| {
        !bound.is_general
            && format.block_bytes().is_multiple_of(*bytes as usize)
            && is_aligned(bound.x.map.last(), (*bytes).into())
    };
    let alignment = [4, 2].into_iter().find(is_kept).unwrap_or(1);
    let pipeline =
        target.pipeline(Constants { converted, format, position_form, position_traits, alignment });
    bound.dispatch_lanes(pipeline, words, target)
}

pub fn general_pipeline(
    format: BlockFormat,
    converted: glsl::converted::Constants,
    target: &Target,
) -> PipelineKey {
    let (position_form, position_traits) = (MapForm::GENERAL, Traits::ANY);
    target.pipeline(Constants { converted, format, position_form, position_traits, alignment: 1 })
}
