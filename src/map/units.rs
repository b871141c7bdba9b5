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

    fn collapsed(&self) -> Self {
        let mut stage = self.clone();
        stage.collapse_fully();
        stage
    }

    /// As [`Map::in_groups`].
    pub fn in_groups(&self, length: i64) -> Option<Self> {
        self.collapsed().widened(length)
    }

    /// As [`Map::starts_of`].
    pub fn starts_of(&self, length: i64, step: Stride) -> Option<Self> {
        if length == 1 {
            return Some(self.clone());
        } else if self.is_constant() {
            return self.widened(length);
        }
        let mut stage = self.collapsed();
        let (starts, run) = stage.axes.pop()?.split(length)?;
        stage.axes.push(starts);
        ((run.stride, run.index_stride) == (step, Stride::ZERO)).then_some(stage)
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
    /// The address of every `length`th element, if the addresses in between are `step` apart.
    pub fn starts_of(&self, length: i64, step: Stride) -> Option<Self> {
        let mut map = self.clone();
        let (last, others) = map.stages.split_last_mut()?;
        *last = last.starts_of(length, step)?;
        for stage in others.iter_mut().filter(|_| length > 1) {
            *stage = stage.in_groups(length)?;
        }
        Some(map)
    }

    /// The same map in units of `length` aligned neighbours.
    pub fn in_groups(&self, length: i64) -> Option<Self> {
        let stages =
            self.stages.iter().map(|stage| stage.in_groups(length)).collect::<Option<_>>()?;
        Some(Self { stages, conversion: None, ..*self })
    }

    /// The result's bytes as elements of `dtype`, if a map can describe those.
    pub fn bitcast(&self, dtype: DType) -> Option<Self> {
        let (from, to) = (self.dtype.bytes(), dtype.bytes());
        let converted = |stage: &Stage| {
            let stage = stage.collapsed();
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
            _ if own.is_iota() => self.is_exact_iota(),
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
        let source = self.slot.map(|_| self.stored_dtype());
        let (cast_from, mut conversion) =
            (source.filter(|&source| source != dtype), self.conversion.clone());
        if let Some(own) = conversion.as_mut().filter(|own| !own.masks.is_empty()) {
            Arc::make_mut(own).cast_masks(self.dtype, dtype)?;
        }
        Some(Self { slot: self.slot, dtype, cast_from, conversion, stages })
    }
}
