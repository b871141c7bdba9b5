//! Writes stages as `apply_stage` in `glsl/common/stage.glsl` reads them.

use super::glsl::gather_nd::{CLAMP, INDEX_SIZE_SHIFT, INDICES_SIGNED, WRAP_NEGATIVE};
use super::glsl::stage::{ONE_TUPLE, PADS, PAIRS, PLANES, REPEATS, WINDOWS};
use super::{Form, MapForm, Parameters};
use crate::map::{Axis, Border, BorderMode, Coordinate, IndexRule, Lookup, Map, Stage, Stride};
use crate::types::DType;

/// A bound that no position exceeds, as an unsigned word.
const UNBOUNDED: i64 = -1;

impl Parameters {
    /// An upper bound on the words of a stage in the general form.
    pub fn max_words(stage: &Stage) -> i64 {
        8 + 12 * stage.strides().count() as i64
    }

    /// Stages that the form has and the map lacks are written first, as ones that change nothing.
    pub fn map(&mut self, MapForm { stages, form }: MapForm, map: &Map) {
        if stages == 0 {
            self.push([map.stages.len() as i64]);
        }
        for _ in map.stages.len()..stages {
            self.stage(form, &Stage::linear(0, map.stages[0].size()));
        }
        map.stages.iter().for_each(|stage| self.stage(form, stage));
    }

    pub fn stage(&mut self, form: Form, stage: &Stage) {
        let lookup = stage.lookup.as_ref();
        let rank = if form.is_general() { stage.axes.len() } else { form.rank };
        if form.is_general() {
            self.push([rank as i64, lookup.map_or(0, |lookup| lookup.coordinates.len() as i64)]);
        }
        self.push([stage.offset]);

        let padding = std::iter::repeat(Axis::new(1, Stride::ZERO));
        for (at, axis) in stage.axes.iter().copied().rev().chain(padding).take(rank).enumerate() {
            if at + 1 < rank {
                self.divisor(axis.extent);
            }
            if form.has(PADS) {
                self.constant_border(axis.border);
            }
            if form.has(REPEATS) {
                self.repeat(axis.border);
            }
            if form.has(PLANES) && at + 1 == rank {
                self.push([axis.stride.linear]);
            } else {
                self.stride(form, axis.stride);
            }
            if lookup.is_some() && !form.has(ONE_TUPLE) {
                self.stride(form, axis.index_stride);
            }
        }

        if form.has(PADS) {
            self.wide(stage.fill as i64);
        }
        if let Some(lookup) = lookup {
            self.lookup(form, lookup);
        }
    }

    fn stride(&mut self, form: Form, stride: Stride) {
        self.push([stride.linear]);
        if form.has(PAIRS) {
            self.push([stride.odd]);
        }
    }

    fn constant_border(&mut self, border: Option<Border>) {
        self.push(match border {
            None => [0, UNBOUNDED],
            // An empty source becomes one position at 2^31, which no coordinate reaches.
            Some(Border { length: 0, .. }) => [1 << 31, 0],
            Some(Border { before, length, mode: BorderMode::Constant }) => [before, length - 1],
            Some(Border { before, .. }) => [before, UNBOUNDED],
        });
    }

    fn repeat(&mut self, border: Option<Border>) {
        let Some(border) = border.filter(|border| border.mode != BorderMode::Constant) else {
            return self.push([0; 4]);
        };
        let mirrors = matches!(border.mode, BorderMode::Reflect | BorderMode::Symmetric);
        let is_edge = border.mode == BorderMode::Edge;
        self.push([if is_edge { border.length - 1 } else { i32::MAX.into() }]);
        self.divisor(border.period().unwrap_or(1 << 31));
        self.push([if mirrors { border.mirror() } else { UNBOUNDED }]);
    }

    fn lookup(&mut self, form: Form, lookup: &Lookup) {
        self.push([rule_bits(lookup.dtype, lookup.rule)]);
        // A deeper form judges a coordinate again, and adds nothing for it.
        let again = Coordinate { stride: Stride::ZERO, ..lookup.coordinates[0] };
        let padded = lookup.coordinates.iter().chain(std::iter::repeat(&again));
        for coordinate in padded.take(form.depth.max(lookup.coordinates.len())) {
            self.push([lookup.offset + coordinate.at]);
            if form.has(WINDOWS) {
                self.wide(coordinate.length);
                self.wide(coordinate.first);
            }
            self.push([coordinate.count]);
            self.stride(form, coordinate.stride);
        }
    }
}

/// How `gather_nd.glsl` is to read and treat an index.
pub fn rule_bits(dtype: DType, rule: IndexRule) -> i64 {
    let flags = [
        (INDICES_SIGNED, dtype.is_signed_integer()),
        (WRAP_NEGATIVE, rule.wrap_negative),
        (CLAMP, rule.clamp),
    ];
    let flags: i64 = flags.iter().map(|&(bit, is_set)| bit * i64::from(is_set)).sum();
    flags | i64::from(dtype.size().ilog2()) << INDEX_SIZE_SHIFT
}
