//! The masks of `glsl/common/masks.glsl`.

use super::bound::{Bound, Operand};
use crate::map::{MAX_MASKS, Mask, MaskRule};
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use glsl::Constant;
use glsl::masks::{ANY_MASKS, Constants, OTHER_TRAITS_SHIFT};
use glsl::traits::ADVANCES;

/// The traits of a mask's two operands, and their forms.
type Specialised = (u32, [MapForm; 2]);

const UNSPECIALISED: Specialised = (0, [MapForm::GENERAL; 2]);

fn constants(counts: [usize; 2], masks: [Specialised; MAX_MASKS]) -> Constants {
    let [first, second, third] = masks;
    Constants {
        early_masks: counts[0] as u32,
        late_masks: counts[1] as u32,
        first_traits: first.0,
        second_traits: second.0,
        third_traits: third.0,
        first_condition: first.1[0],
        second_condition: second.1[0],
        third_condition: third.1[0],
        first_other: first.1[1],
        second_other: second.1[1],
        third_other: third.1[1],
    }
}

/// For any masks, or for none.
pub fn general(has_masks: bool) -> Constants {
    constants([if has_masks { ANY_MASKS as usize } else { 0 }; 2], [UNSPECIALISED; MAX_MASKS])
}

/// Adds the parameters of `masks`, whose operands `bound` has.
pub fn write(masks: &[Mask], bound: &Bound, words: &mut Parameters) -> Constants {
    let early = masks.partition_point(|mask| mask.is_early);
    let (mut specialised, is_general) =
        ([UNSPECIALISED; MAX_MASKS], bound.is_general && !masks.is_empty());
    for numbers in [0..early, early..masks.len()] {
        words.push(is_general.then_some(numbers.len() as i64));
        for at in numbers {
            specialised[at] = write_one(masks[at].rule, &bound.masks[at], bound, words);
        }
    }
    if is_general { general(true) } else { constants([early, masks.len() - early], specialised) }
}

fn write_one(
    MaskRule { origin, limit, keeps_above, value }: MaskRule,
    operands: &[Option<Operand>; 2],
    bound: &Bound,
    words: &mut Parameters,
) -> Specialised {
    let [condition, other] =
        operands.each_ref().map(|own| own.as_ref().map_or(Traits::NUMBER, |own| own.traits).bits());
    let traits = condition | other << OTHER_TRAITS_SHIFT;
    words.push(bound.is_general.then_some(traits.into()));
    words.wide(value as i64);
    words.push([origin.into(), limit.into(), keeps_above.into()]);
    (traits, operands.each_ref().map(|own| bound.write_map(own.as_ref(), words)))
}

/// Within a group, an operand has one element, or neighbouring ones. Those that it counts need not be aligned.
pub fn in_groups(Operand { map, traits }: &Operand, length: i64) -> Option<Operand> {
    let advancing = || match map.slot {
        None => map.starts_of(length, Stride::UNIT),
        Some(_) => map.in_groups(length).filter(|_| length * map.dtype.bytes() <= 16),
    };
    Some(match map.starts_of(length, Stride::ZERO) {
        Some(map) => Operand { map, traits: *traits },
        None => Operand { map: advancing()?, traits: traits.with(ADVANCES) },
    })
}
