//! The masks of `glsl/common/masks.glsl`.

use super::bound::Bound;
use crate::map::{MAX_MASKS, Mask, MaskRule};
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use glsl::Constant;
use glsl::masks::{ANY_MASKS, Constants, OTHER_TRAITS_SHIFT};

fn constants(counts: [usize; 2], traits: [u32; MAX_MASKS], forms: [MapForm; 2]) -> Constants {
    let ([early_masks, late_masks], [condition_form, other_form]) =
        (counts.map(|own| own as u32), forms);
    let [first_traits, second_traits, third_traits] = traits;
    Constants {
        early_masks,
        late_masks,
        first_traits,
        second_traits,
        third_traits,
        condition_form,
        other_form,
    }
}

/// For any masks, or for none.
pub fn general(has_masks: bool) -> Constants {
    let count = if has_masks { ANY_MASKS as usize } else { 0 };
    constants([count; 2], [0; MAX_MASKS], [MapForm::GENERAL; 2])
}

/// Adds the parameters of `masks`, whose operands `bound` has.
pub fn write(masks: &[Mask], bound: &Bound, words: &mut Parameters) -> Constants {
    if masks.is_empty() {
        return general(false);
    }
    let forms = [0, 1].map(|at| bound.form_of_all(bound.masks.iter().flat_map(|both| &both[at])));
    let (early, mut traits) = (masks.partition_point(|mask| mask.is_early), [0; MAX_MASKS]);
    for numbers in [0..early, early..masks.len()] {
        words.push(bound.is_general.then_some(numbers.len() as i64));
        for at in numbers {
            let (operands, MaskRule { origin, limit, keeps_above, value }) =
                (&bound.masks[at], masks[at].rule);
            let [condition, other] = operands
                .each_ref()
                .map(|own| own.as_ref().map_or(Traits::NUMBER, |own| own.traits).bits());
            traits[at] = condition | other << OTHER_TRAITS_SHIFT;
            words.push(bound.is_general.then_some(traits[at].into()));
            words.wide(value as i64);
            words.push([origin.into(), limit.into(), keeps_above.into()]);
            operands.iter().flatten().zip(forms).for_each(|(own, form)| words.map(form, &own.map));
        }
    }
    if bound.is_general {
        general(true)
    } else {
        constants([early, masks.len() - early], traits, forms)
    }
}
