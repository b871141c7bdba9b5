//! Writes stages as `apply_stage` in `glsl/common/stage.glsl` reads them.

use super::forms::{MASKS, PAIRS, REPEATS, WINDOWS};
use super::{Form, MapForm, Words};
use crate::DType;
use crate::map::{Axis, Border, BorderMode, Lookup, Map, Stage, Step};

/// A bound that no position exceeds, as an unsigned word.
const UNBOUNDED: i64 = -1;

impl Words {
    pub fn map(&mut self, MapForm(stages, form): MapForm, map: &Map) {
        if stages == 0 {
            self.push([map.stages.len() as i64]);
        }
        for _ in map.stages.len()..stages {
            self.stage(form, &Stage::row_major([map.stages[0].size()].into_iter()));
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

        let padding = std::iter::repeat(Axis::new(1, Step::ZERO));
        for (at, axis) in stage.axes.iter().copied().rev().chain(padding).take(rank).enumerate() {
            if at + 1 < rank {
                self.extent(axis.extent);
            }
            if form.has(MASKS) {
                self.mask(axis.border);
            }
            if form.has(REPEATS) {
                self.repeat(axis.border);
            }
            self.step(form, axis.step);
            if lookup.is_some() {
                self.step(form, axis.index_step);
            }
        }

        if form.has(MASKS) {
            self.pair(stage.fill as i64);
        }
        if let Some(lookup) = lookup {
            self.lookup(form, lookup);
        }
    }

    fn step(&mut self, form: Form, step: Step) {
        self.push([step.stride]);
        if form.has(PAIRS) {
            self.push([step.odd]);
        }
    }

    fn mask(&mut self, border: Option<Border>) {
        self.push(match border {
            None => [0, UNBOUNDED],
            // No coordinate gets as far as this one position.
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
        self.push([if border.mode == BorderMode::Edge {
            border.length - 1
        } else {
            i32::MAX.into()
        }]);
        self.extent(border.period().unwrap_or(1 << 31));
        self.push([if mirrors { border.mirror() } else { UNBOUNDED }]);
    }

    fn lookup(&mut self, form: Form, lookup: &Lookup) {
        // The bits of the rule in `gather_nd.glsl`, lowest first.
        let rule = [
            lookup.dtype != DType::U32,
            lookup.dtype == DType::I64,
            lookup.rule.wrap_negative,
            lookup.rule.clamp,
        ];
        self.push([rule.iter().rev().fold(0, |bits, &bit| bits << 1 | i64::from(bit))]);
        for coordinate in &lookup.coordinates {
            self.push([lookup.offset + coordinate.at]);
            if form.has(WINDOWS) {
                self.pair(coordinate.length);
                self.pair(coordinate.first);
            }
            self.push([coordinate.count]);
            self.step(form, coordinate.step);
        }
    }
}
