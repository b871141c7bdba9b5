//! Changing what one address stands for: a wider unit, or another element type.

use std::sync::Arc;

use super::{Axis, Conversion, Map, Stage, Stride, gcd};
use crate::types::{DType, Scalar};

impl Stage {
    /// The same stage in units of `factor` neighbours, if it keeps those together and aligned.
    pub fn widened(&self, factor: i64) -> Option<Self> {
        if self.is_constant() {
            return (self.size() % factor == 0)
                .then(|| Self::constant(self.size() / factor, self.fill));
        }
        let (blocks, block) = self.axes.last()?.split(factor)?;
        if !block.is_contiguous() || self.offset % factor != 0 {
            return None;
        }
        let mut stage = self.clone();
        *stage.axes.last_mut()? = blocks;
        (stage.stride_gcd() % factor == 0).then(|| {
            stage.divide(factor);
            stage
        })
    }

    /// A number that every factor which `widened` accepts must divide.
    pub fn max_widening(&self) -> i64 {
        let Some((last, others)) = self.axes.split_last() else { return 1 };
        let border = last.border.map_or([0, 0], |border| [border.before, border.length]);
        let strides = others.iter().map(|axis| axis.stride.simplified(axis.positions()));
        let others = strides.flat_map(|stride| [stride.linear, stride.odd]);
        [last.extent, self.offset].into_iter().chain(others).chain(border).fold(0, gcd)
    }

    /// Counts addresses in units that are `factor` times smaller.
    pub fn multiply(&mut self, factor: i64) {
        let scale = |stride: &mut Stride| {
            *stride = Stride { linear: stride.linear * factor, odd: stride.odd * factor }
        };
        self.offset *= factor;
        self.axes.iter_mut().for_each(|axis| scale(&mut axis.stride));
        let coordinates = self.lookup.iter_mut().flat_map(|lookup| &mut lookup.coordinates);
        coordinates.for_each(|coordinate| scale(&mut coordinate.stride));
    }

    /// The same stage with each unit cut into `factor`, if the fill value's pieces are all alike.
    pub fn subdivided(&self, factor: i64, piece: DType) -> Option<Self> {
        let mut stage = self.clone();
        stage.multiply(factor);
        stage.axes.push(Axis::new(factor, Stride::UNIT));
        (stage.fill.rotate_left(8 * piece.size() as u32) == stage.fill).then_some(stage)
    }
}

impl Map {
    /// The result's bytes as elements of `dtype`, if a map can describe those.
    pub fn bitcast(&self, dtype: DType) -> Option<Self> {
        let (from, to) = (self.dtype.bytes(), dtype.bytes());
        let converted = |stage: &Stage| {
            let mut stage = stage.clone();
            stage.collapse_fully();
            if to > from { stage.widened(to / from) } else { stage.subdivided(from / to, dtype) }
        };
        let stages = self.stages.iter().map(converted).collect::<Option<_>>();
        let stages = stages.filter(|_| self.cast_from.is_none() && self.conversion.is_none())?;
        let mut map = Self { dtype, stages, conversion: None, ..*self };
        map.simplify();
        Some(map)
    }

    /// The result cast to `dtype`, unless it has been rounded already.
    pub fn cast(&self, dtype: DType) -> Option<Self> {
        let is_unrounded = |own: &Conversion| match &own.sampler {
            _ if !own.masks.is_empty() => self.masks_exactly(own),
            _ if own.counts() => self.counts_exactly(),
            Some(sampler) if !own.formula.is_in_f32() => self.dtype == sampler.dtype,
            _ => self.dtype == DType::F32 && own.formula.is_in_f32() && !own.formula.reduces(),
        };
        if self.cast_from.is_some_and(|from| from.size() >= self.dtype.size())
            || !self.conversion.as_deref().is_none_or(is_unrounded)
        {
            return None;
        }
        let mut stages = self.stages.clone();
        for stage in &mut stages {
            stage.fill = Scalar::from_pattern(stage.fill, self.dtype)?.pattern(dtype).ok()?;
        }
        let source = self.slot.map(|_| self.cast_from.unwrap_or(self.dtype));
        let (cast_from, mut conversion) =
            (source.filter(|&source| source != dtype), self.conversion.clone());
        if let Some(own) = conversion.as_mut().filter(|own| !own.masks.is_empty()) {
            Arc::make_mut(own).cast_masks(self.dtype, dtype)?;
        }
        Some(Self { slot: self.slot, dtype, cast_from, conversion, stages })
    }
}
