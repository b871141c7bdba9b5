//! Conversions that are more than a move's own cast.

use std::sync::Arc;

use super::Walk;
use crate::graph::{NodeId, Spread};
use crate::map::{Arithmetic, Conversion, Formula, Map, Slot, Stage, Stride, View};
use crate::plan::fuse::{CHUNK_ALIGNMENT, RowWeights, Write};
use crate::types::DType;

impl Walk<'_, '_> {
    /// Operands go to memory until a kernel can read them all. Unless `x` is the obstacle, the coefficients go first,
    /// since they are small.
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
            if let Some(map) =
                map.as_ref().and_then(|own| self.with_joined_coefficients(own, x, false))
            {
                return map;
            }
            match operands.find(|&id| !self.is_dense(id)) {
                Some(id) => _ = self.spill(id),
                // A kernel can read any dense operands. Only in the widest graph may `x` hold a part of a block.
                None => {
                    let spec = self.graph.spec(self.now);
                    return map.unwrap_or_else(|| Map::constant(spec.dtype, spec.len() as i64, 0));
                }
            }
        }
    }

    pub(super) fn is_dense(&self, id: NodeId) -> bool {
        let view = self.values[id].as_view(&self.graph.spec(id).shape);
        view.is_some_and(|own| own.stage.is_contiguous())
    }

    /// A coefficient for each element of `x`.
    fn spread(&self, own: &Spread, formula: Formula) -> Option<Map> {
        Some(own.of(self.values[own.id].as_operand(formula.is_in_f32())?))
    }

    pub(super) fn can_stay_converted(&self, map: &Map) -> bool {
        // Whether the operands' axes line up may change with a program's lengths, so a guarantee cannot rely on it.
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
                && (to.lookup.is_none()
                    || own.sampler.is_none() && self.legality.can_bind_conversion(map, true))
        });
        if is_writable {
            return;
        }
        let is_elementwise = map
            .conversion
            .as_ref()
            .is_some_and(|own| !own.formula.reduces() && own.sampler.is_none());
        match is_elementwise
            .then(|| map.clone())
            .and_then(|map| self.with_joined_coefficients(&map, id, true))
        {
            Some(map) => self.values[id] = map,
            None => _ = self.spill(id),
        }
    }

    /// Frees a binding by copying a scale and a shift into one piece of scratch. `None` unless that lets the map stay
    /// fused, and copies less than spilling the value `instead` would.
    pub(super) fn with_joined_coefficients(
        &mut self,
        map: &Map,
        instead: NodeId,
        scatters: bool,
    ) -> Option<Map> {
        let mut conversion =
            map.conversion.as_deref().filter(|_| self.options.forced.is_none())?.clone();
        let (slot, mut end, mut copies) = (Slot::Scratch(self.slots.scratch.len()), 0, Vec::new());
        for own in &mut conversion.coefficients {
            let own = own.as_mut()?;
            let (span, dtype) = (own.last().span(), own.dtype);
            let view = |slot, first| View {
                slot,
                dtype,
                stage: Stage::linear(first, span.len()),
                is_whole_packed: false,
            };
            copies.push(Write::Map(
                view(slot, end / dtype.bytes()),
                Map::read(&view(own.slot.replace(slot)?, span.low)),
            ));
            own.stages.last_mut()?.offset += end / dtype.bytes() - span.low;
            end = (end + span.len() * dtype.bytes() + CHUNK_ALIGNMENT - 1) / CHUNK_ALIGNMENT
                * CHUNK_ALIGNMENT;
        }
        let joined = Map { conversion: Some(Arc::new(conversion)), ..map.clone() };
        let pays = end as u64 <= self.graph.spec(instead).storage_bytes();
        (pays
            && self.can_stay_fused(&joined)
            && self.legality.can_bind_conversion(&joined, scatters))
        .then_some(())?;
        self.slots.new_scratch(end);
        self.note_move(instead, None);
        copies.into_iter().for_each(|copy| self.push(copy));
        Some(joined)
    }

    /// The value as contiguous rows of floats, each times a weight, if `to` has an index tuple for each row.
    pub(super) fn weighted_rows(&self, id: NodeId, to: &Stage) -> Option<(Map, Box<RowWeights>)> {
        let map = &self.values[id];
        let conversion =
            map.conversion.as_ref().filter(|own| own.sampler.is_none() && own.masks.is_empty())?;
        let Formula::Elementwise { arithmetic: Arithmetic::Affine, numbers: [number, 0.0], .. } =
            conversion.formula
        else {
            return None;
        };
        let [Some(rows), scale, None, ..] = conversion.through(&map.stages) else { return None };
        let fill = u64::from(number.to_bits()) * (1 << 32 | 1);
        let scale = scale.unwrap_or_else(|| Map::constant(DType::F32, to.size(), fill));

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
