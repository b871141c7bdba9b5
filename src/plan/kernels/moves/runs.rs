//! A move as `glsl/common/runs.glsl` sees it: contiguous runs of the destination, and a stage that locates
//! them.

use super::{bind, max_chunks};
use crate::plan::kernels::prelude::*;
use glsl::{self, Constant};

#[derive(Clone, Copy)]
pub struct RunsForm {
    pub source: MapForm,
    pub starts: Form,
    /// With `None`, the kernel reads the unit as a parameter.
    pub unit: Option<i64>,
    pub cast: CastTypes,
}

impl RunsForm {
    pub const GENERAL: Self =
        Self { source: MapForm::GENERAL, starts: Form::GENERAL, unit: None, cast: CastTypes::Any };

    pub fn constants(self) -> glsl::runs::Constants {
        let fetch = self.source.fetch(self.unit, self.cast);
        glsl::runs::Constants { fetch, destination_form: self.starts }
    }
}

pub struct Runs {
    pub starts: Stage,
    pub source: Map,
    pub unit: i64,
    length: i64,
    chunks_each: i64,
    last_tuple_wins: bool,
}

impl Runs {
    /// The move must be bound, and not be one of texels.
    pub fn of(Move { destination: mut starts, source, unit, last_tuple_wins, .. }: Move) -> Self {
        let length = starts.axes.pop_if(|axis| axis.is_contiguous()).map_or(1, |axis| axis.extent);
        let chunks_each = max_chunks(starts.offset, starts.stride_gcd(), length, unit);
        Self { starts, source, unit, length, chunks_each, last_tuple_wins }
    }

    /// The runs of any move, and its bindings.
    pub fn bind(mut piece: Move, target: &Target) -> (Self, Bindings) {
        piece.follow_lanes();
        let bindings = bind(&mut piece, target);
        (Self::of(piece), bindings)
    }

    pub fn invocations(&self) -> i64 {
        self.starts.size() * self.chunks_each
    }

    /// An upper bound on the words that [`write`](Self::write) adds, in any form that fits.
    pub fn max_words(&self) -> i64 {
        32 + self.source.stages.iter().chain([&self.starts]).map(Parameters::max_words).sum::<i64>()
    }

    /// Makes addresses relative to bindings that start this many bytes earlier, each a multiple of 16.
    pub fn rebase(&mut self, [source, destination, source_indices, destination_indices]: [i64; 4]) {
        let source_unit = self.source.source_bytes(self.unit);
        let last = self.source.stages.len() - 1;
        self.source.stages[last].offset += source / source_unit;
        self.starts.offset += destination / self.unit;
        self.source.stages.iter_mut().for_each(|stage| stage.rebase_indices(source_indices));
        self.starts.rebase_indices(destination_indices);
    }

    pub fn write(&self, words: &mut Parameters, form: RunsForm) {
        words.push([self.invocations()]);
        words.0.extend(form.unit.is_none().then_some(self.unit as u32));
        words.0.extend(
            matches!(form.cast, CastTypes::Any).then(|| CastTypes::of(&self.source).bits()),
        );
        words.push([self.length]);
        words.divisor(self.chunks_each);
        if form.starts.looks_up() {
            let columns = self.starts.axes.iter().skip_while(|axis| axis.is_over_tuples());
            let runs_to_search = if self.last_tuple_wins { self.starts.size() } else { 0 };
            words.push([columns.map(|axis| axis.extent).product(), runs_to_search]);
        }
        words.stage(form.starts, &self.starts);
        words.map(form.source, &self.source);
    }
}
