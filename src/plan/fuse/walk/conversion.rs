//! Conversions that are more than a move's own cast.

use super::Walk;
use crate::graph::{NodeId, Spread};
use crate::map::{Arithmetic, Conversion, Formula, Map, Stage, Stride};
use crate::plan::fuse::RowWeights;
use crate::types::DType;

impl Walk<'_, '_> {
    /// Operands go to memory until a kernel can read them all. The coefficients go first, since they are small.
    pub(super) fn convert(
        &mut self,
        x: NodeId,
        coefficients: &[Option<Box<Spread>>; 2],
        formula: Formula,
    ) -> Map {
        for own in coefficients.iter().flatten() {
            if self.spread(own, formula).is_none() {
                self.spill(own.id);
            }
        }
        let mut operands =
            coefficients.iter().flatten().map(|own| own.id).chain([x]).collect::<Vec<_>>();
        if Conversion::map(formula, &self.values[x], [None, None], DType::F32).is_none() {
            operands.rotate_right(1);
        }
        let mut operands = operands.into_iter();
        loop {
            let spread = coefficients.each_ref().map(|own| self.spread(own.as_ref()?, formula));
            let map =
                Conversion::map(formula, &self.values[x], spread, self.graph.spec(self.now).dtype);
            if let Some(map) = map.as_ref().filter(|own| self.can_stay_converted(own)) {
                return map.clone();
            }
            let is_dense = |id: NodeId| {
                let view = self.values[id].as_view(&self.graph.spec(id).shape);
                view.is_some_and(|own| own.stage.is_contiguous())
            };
            match operands.find(|&id| !is_dense(id)) {
                Some(id) => _ = self.spill(id),
                None => return map.expect("a kernel can read dense operands"),
            }
        }
    }

    /// A coefficient for each element of `x`.
    fn spread(&self, Spread { id, stages }: &Spread, formula: Formula) -> Option<Map> {
        Some(stages.iter().cloned().fold(self.values[*id].as_operand(formula)?, Map::then))
    }

    pub(super) fn can_stay_converted(&self, map: &Map) -> bool {
        // What can be cut only because its axes line up might not be at another length.
        let can_split = || match self.options.forced {
            Some(_) => self.legality.can_split_map(map),
            None => self.legality.can_split_conversion(map),
        };
        map.conversion.as_ref().is_some_and(|own| own.allows(&map.stages))
            && self.legality.can_bind_conversion(map, false)
            && can_split()
    }

    /// Takes a conversion's results through memory if its kernel cannot write them at the addresses of `to`.
    pub(super) fn spill_unless_writable(&mut self, id: NodeId, to: &Stage) {
        let map = &self.values[id];
        let is_writable = map.conversion.as_ref().is_none_or(|own| {
            to.starts_of(own.formula.written_together(), Stride::UNIT).is_some()
                && (to.lookup.is_none() || self.legality.can_bind_conversion(map, true))
        });
        if !is_writable {
            self.spill(id);
        }
    }

    /// The value as contiguous rows of floats, each times a weight, if `to` has an index tuple for each row.
    pub(super) fn weighted_rows(&self, id: NodeId, to: &Stage) -> Option<(Map, Box<RowWeights>)> {
        let map = &self.values[id];
        let conversion = map.conversion.as_ref()?;
        let Formula::Elementwise { arithmetic: Arithmetic::Affine, numbers: [_, 0.0], .. } =
            conversion.formula
        else {
            return None;
        };
        let [Some(rows), Some(scale), None] = conversion.through(&map.stages) else { return None };

        let mut axes = to.axes.iter().filter(|axis| axis.extent > 1).peekable();
        while axes.next_if(|axis| axis.is_over_tuples()).is_some() {}
        let width: i64 = axes.clone().map(|axis| axis.extent).product();
        let weights = scale.starts_of(width, Stride::ZERO)?.cast(DType::F32)?;
        let suits = axes.all(|axis| !axis.is_over_tuples())
            && matches!(rows.dtype, DType::F32 | DType::F16 | DType::BF16)
            && matches!(&rows.stages[..], [only] if only.is_contiguous())
            // The weights share a binding with the scatter's entries.
            && self.legality.fits_binding(16 * (to.size() / width) as u64)
            && self.legality.can_split_map(&weights);
        let weights = Box::new(RowWeights { map: weights, first: rows.last().offset, width });
        suits.then_some((Map { dtype: map.dtype, cast_from: Some(rows.dtype), ..rows }, weights))
    }
}
