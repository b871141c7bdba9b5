//! The kernels that do a [`ConvertedMove`].

mod bound;
mod convert_elements;
mod convert_tiles;
mod decode_blocks;
pub mod encode_blocks;
mod live_box;
mod masks;
mod quantize_blocks;
pub mod quantize_with_scales;

use super::prelude::*;
use crate::map::{Arithmetic, Formula};
use crate::plan::split::ConvertedMove;
pub use bound::{Bound, GENERAL, Operand, is_aligned};
pub use convert_elements::write_numbers;

pub fn dispatch(piece: ConvertedMove, target: &Target) -> Dispatch {
    let is_usable = |own: &Dispatch| target.may_use(&own.pipeline);
    if let Some(tiled) = convert_tiles::dispatch(&piece, target).filter(is_usable) {
        return tiled;
    }
    let (conversion, bound) = (piece.conversion.clone(), Bound::new(piece, target));
    let in_form = |bound: &Bound| match conversion.formula {
        Formula::Elementwise { arithmetic, numbers, range } => convert_elements::dispatch(
            bound,
            arithmetic,
            [numbers, range],
            &conversion.masks,
            target,
        ),
        Formula::Decode(format) => decode_blocks::dispatch(bound, format, target),
        Formula::Encode(format) => (target.tuning.encode)(bound, format, target),
        Formula::BlockScales { length, factor } => {
            quantize_blocks::dispatch(bound, length, factor, true, target)
        }
        Formula::QuantizeBlocks { length, factor } => {
            quantize_blocks::dispatch(bound, length, factor, false, target)
        }
    };
    Some(in_form(&bound))
        .filter(is_usable)
        .unwrap_or_else(|| in_form(&Bound { is_general: true, ..bound }))
}

/// Those that serve a formula with any types and maps.
pub fn general_pipelines(
    formula: Formula,
    is_live: bool,
    may_have_masks: bool,
    target: &Target,
) -> Vec<PipelineKey> {
    let general = glsl::converted::Constants { is_live, ..GENERAL };
    match formula {
        Formula::Elementwise { arithmetic, .. } => {
            let with_masks = [false, true].into_iter().take(1 + usize::from(may_have_masks));
            with_masks
                .map(|own| convert_elements::general_pipeline(arithmetic, own, general, target))
                .collect()
        }
        Formula::Decode(format) => vec![decode_blocks::general_pipeline(format, general, target)],
        Formula::Encode(format) => vec![encode_blocks::pipeline(general, format)],
        // A length decides which way the elements are quantised.
        Formula::BlockScales { .. } | Formula::QuantizeBlocks { .. } => {
            let elementwise =
                convert_elements::general_pipeline(Arithmetic::Quantize, false, general, target);
            let [scales, elements] =
                [true, false].map(|own| quantize_blocks::pipeline(general, own));
            vec![scales, elements, elementwise]
        }
    }
}
