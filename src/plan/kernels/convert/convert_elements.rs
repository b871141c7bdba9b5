//! `convert_elements.comp`: a cast, an affine map, or quantising or dequantising, with any masks, four groups an invocation.

use super::bound::{Bound, Operand};
use super::masks;
use crate::map::{Arithmetic, Mask};
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use glsl::traits::ADVANCES;
use glsl::{coefficients, convert_elements::Constants};

/// `numbers` are the scale and the shift where those are no tensors, and then the range.
pub fn dispatch(
    whole: &Bound,
    arithmetic: Arithmetic,
    numbers: [[f32; 2]; 2],
    masks: &[Mask],
    target: &Target,
) -> Dispatch {
    // A group has at most a chunk on each side.
    let most = (4 / whole.dtype.bytes().max(whole.x.map.dtype.bytes())).min(2);
    let (bound, quads) = whole.in_groups(most, in_groups);
    let (mut words, converted) = bound.begin(quads, |_| {});
    let [scale_traits, shift_traits] = bound
        .coefficients
        .each_ref()
        .map(|own| bound.traits(own.as_ref().map_or(Traits::NUMBER, |own| own.traits), &mut words));
    write_numbers(&mut words, arithmetic, numbers);
    let [scale_form, shift_form] =
        bound.coefficients.each_ref().map(|own| bound.write_map(own.as_ref(), &mut words));
    let masks = masks::write(masks, &bound, &mut words);
    let coefficients = coefficients::Constants { arithmetic, scale_traits, shift_traits };
    let pipeline =
        target.pipeline(Constants { converted, coefficients, masks, scale_form, shift_form });
    bound.dispatch_lanes(pipeline, words, target)
}

fn in_groups(mut bound: Bound, length: i64) -> Option<Bound> {
    bound.x.map = bound.x.map.in_groups(length)?;
    for operand in bound.coefficients.iter_mut().chain(bound.masks.as_flattened_mut()).flatten() {
        *operand = operand_in_groups(operand, length)?;
    }
    Some(bound)
}

/// Within a group, an operand has one element, or neighbouring ones. Those that it counts need not be aligned.
fn operand_in_groups(Operand { map, traits }: &Operand, length: i64) -> Option<Operand> {
    let advancing = || match map.slot {
        None => map.starts_of(length, Stride::UNIT),
        Some(_) => map.in_groups(length).filter(|_| length * map.dtype.bytes() <= 16),
    };
    Some(match map.starts_of(length, Stride::ZERO) {
        Some(map) => Operand { map, traits: *traits },
        None => Operand { map: advancing()?, traits: traits.with(ADVANCES) },
    })
}

/// What `next_coefficients` reads after the traits.
pub fn write_numbers(
    words: &mut Parameters,
    arithmetic: Arithmetic,
    [numbers, range]: [[f32; 2]; 2],
) {
    if arithmetic != Arithmetic::Cast {
        words.floats(numbers);
    }
    if arithmetic.clamps() {
        words.floats(range);
    }
}

pub fn general_pipeline(
    arithmetic: Arithmetic,
    has_masks: bool,
    converted: glsl::converted::Constants,
    target: &Target,
) -> PipelineKey {
    let coefficients = coefficients::Constants {
        arithmetic,
        scale_traits: Traits::ANY,
        shift_traits: Traits::ANY,
    };
    let [scale_form, shift_form] = [MapForm::GENERAL; 2];
    let masks = masks::general(has_masks);
    target.pipeline(Constants { converted, coefficients, masks, scale_form, shift_form })
}
