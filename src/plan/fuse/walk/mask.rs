//! `where` and `triangle`.

use super::{MAX_STAGES, Walk};
use crate::graph::{Masking, Spread};
use crate::map::{Map, Mask, MaskRule};
use crate::types::DType;

impl Walk<'_, '_> {
    /// Operands go to memory, the smallest first, until a kernel can read them all.
    pub(super) fn mask(&mut self, Masking { x, condition, other, rule }: &Masking) -> Map {
        let mut operands =
            Vec::from_iter([condition, x].into_iter().chain(other).map(|own| own.id));
        operands.sort_by_key(|&id| {
            let (value, bytes) = (&self.values[id], self.graph.spec(id).storage_bytes());
            let counts = value.conversion.as_ref().is_some_and(|own| own.is_iota());
            // Most often the obstacle is a conversion, and hardly ever a value that needs no binding.
            (counts, value.as_mask_operand().is_some(), bytes)
        });
        // Either side of a `where` can be the one that is masked, which alone may be a conversion.
        let mut ways = vec![(x, other.as_ref(), *rule)];
        if let Some(y) =
            other.as_ref().filter(|_| self.graph.spec(condition.id).dtype == DType::Bool)
        {
            let is_larger = self.graph.spec(y.id).len() > self.graph.spec(x.id).len();
            ways.insert(usize::from(!is_larger), (y, Some(x), MaskRule::keeping(false, 0)));
        }

        let mut operands = operands.into_iter();
        loop {
            let masked = |&(x, other, rule)| self.masked(x, condition, other, rule);
            if let Some(map) =
                ways.iter().filter_map(masked).find(|own| self.can_stay_converted(own))
            {
                return map;
            }
            match operands.find(|&id| !self.is_dense(id)) {
                Some(id) => _ = self.spill(id),
                None => {
                    return self
                        .masked(x, condition, other.as_ref(), *rule)
                        .expect("a kernel can read dense operands");
                }
            }
        }
    }

    fn masked(
        &self,
        x: &Spread,
        condition: &Spread,
        other: Option<&Spread>,
        rule: MaskRule,
    ) -> Option<Map> {
        let operand = |own: &Spread| Some(own.of(self.values[own.id].as_mask_operand()?));
        let other = other.map_or(Some(None), |own| operand(own).map(Some))?;
        let map =
            x.of(self.values[x.id].clone()).masked(Mask::new(operand(condition)?, other, rule))?;
        // Each mask takes in the stages before it, so those would add up.
        (self.values[x.id].conversion.is_none()
            || map.conversion.as_ref()?.x.stages.len() <= MAX_STAGES)
            .then_some(map)
    }
}
