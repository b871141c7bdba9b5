//! `where` and `triangle`, which replace some elements and leave the others.
//!
//! A [`Mask`] belongs to an elementwise [`Conversion`], if only one that copies bits. It is to single elements what a
//! border is to an axis: it may come before the formula or after it, and moves fuse on both sides.

use super::{Conversion, Formula, Map};
use crate::types::{DType, Scalar};

/// Enough for a sliding window and padding.
pub const MAX_MASKS: usize = 3;

/// An element is kept if its condition, less `origin`, is `limit` or lies on one side of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MaskRule {
    pub origin: i32,
    pub limit: i32,
    pub keeps_above: bool,
    /// What the other elements become.
    pub value: u64,
}

impl MaskRule {
    /// Keeps the elements whose bool condition is `kept`.
    pub fn keeping(kept: bool, value: u64) -> Self {
        Self { origin: 0, limit: kept.into(), keeps_above: kept, value }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    /// A bool, or for a triangle a u32 that numbers the element's diagonal.
    pub condition: Map,
    /// It takes the place of a triangle's `limit`, or of any other mask's `value`.
    pub other: Option<Map>,
    pub rule: MaskRule,
    /// Whether the condition has fill values of its own. If not, a fill is a later op's border, which the mask leaves alone.
    pub fills_first: bool,
    /// Whether it comes before the formula, and so replaces elements of `x` in their stored type.
    pub is_early: bool,
}

impl Mask {
    /// The maps of the condition and the other operand are [operands](Map::as_mask_operand).
    pub fn new(condition: Map, other: Option<Map>, rule: MaskRule) -> Self {
        Self { fills_first: condition.can_fill(), condition, other, rule, is_early: false }
    }

    /// The map of the elements that it puts in, unless they are one number.
    fn replacements(&self) -> Option<&Map> {
        self.other.as_ref().filter(|_| self.condition.dtype == DType::Bool)
    }
}

impl Conversion {
    /// `formula` applied to `x`, which has had only masks and a cast that widens.
    pub(super) fn of_masked(formula: Formula, x: &Map) -> Option<Self> {
        let mut own = x.conversion.as_ref()?.followed_by(&x.stages);
        let stored = own.x.dtype;
        let suits = matches!(formula, Formula::Elementwise { .. })
            && own.formula == Formula::CAST
            && !own.fills_first
            && (x.dtype == stored || x.widens(stored) && formula.is_in_f32());
        suits.then(|| own.x.narrow_fills(x.dtype))??;
        for mask in &mut own.masks {
            let is_stored = mask.replacements().is_none_or(|other| other.dtype == stored);
            (is_stored && !mask.is_early).then_some(())?;
            mask.rule.value = Scalar::narrowed(mask.rule.value, x.dtype, stored)?;
            mask.is_early = true;
        }
        Some(Self { formula, fills_first: own.x.can_fill(), ..own })
    }

    /// Makes its results ones of the type `to`, as if they were cast. They must not have been rounded.
    pub(super) fn cast_masks(&mut self, from: DType, to: DType) -> Option<()> {
        if !self.fills_first {
            self.x.convert_fills(from, to)?;
        }
        for mask in self.masks.iter_mut().filter(|mask| !mask.is_early) {
            mask.rule.value = Scalar::from_pattern(mask.rule.value, from)?.pattern(to).ok()?;
        }
        Some(())
    }
}

impl Map {
    pub fn masks(&self) -> &[Mask] {
        self.conversion.as_ref().map_or(&[], |own| &own.masks)
    }

    /// `None` unless the map ends in memory, a constant or an elementwise conversion that has room for a mask.
    pub fn masked(&self, mask: Mask) -> Option<Self> {
        let map = self.as_converted().filter(|own| own.sampler().is_none())?;
        let mut own = map.conversion?.followed_by(&map.stages);
        own.masks.push(mask);
        (own.masks.len() <= MAX_MASKS).then(|| own.results(self.dtype))
    }

    /// The same values as a mask can read them: from memory, perhaps in a narrower type, or by counting.
    pub fn as_mask_operand(&self) -> Option<Self> {
        self.as_addresses().or_else(|| self.as_operand(true))
    }

    /// Whether its type holds exactly what each mask puts in, and the elements of `x` if those are only cast.
    pub(super) fn masks_exactly(&self, own: &Conversion) -> bool {
        let holds = |stored: &Self| {
            let counts = stored.slot.is_none() && stored.dtype == DType::U32;
            stored.dtype == self.dtype
                || self.widens(stored.dtype)
                || counts && self.dtype == DType::F32 && stored.addresses_fit_f32()
        };
        let late = own.masks.iter().filter(|mask| !mask.is_early);
        late.filter_map(Mask::replacements).all(holds)
            && match own.formula {
                Formula::CAST => !own.fills_first && holds(&own.x),
                _ => self.dtype == DType::F32,
            }
    }
}
