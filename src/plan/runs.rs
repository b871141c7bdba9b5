//! A move as `glsl/common/runs.glsl` sees it: contiguous runs, and a stage that locates them.

use super::job::is_over_tuples;
use super::kernel::{Form, MapForm, Words, forms};
use super::moves::{Bound, most_chunks};
use crate::map::{Map, Stage};

pub struct Runs {
    pub starts: Stage,
    pub map: Map,
    pub unit: i64,
    length: i64,
    chunks_each: i64,
    gives_way: bool,
}

impl Runs {
    pub fn of(Bound { target: mut starts, map, unit, gives_way, .. }: Bound) -> Self {
        let length = starts.axes.pop_if(|axis| axis.is_contiguous()).map_or(1, |axis| axis.extent);
        let chunks_each = most_chunks(starts.offset, starts.granule(), length, unit);
        Self { starts, map, unit, length, chunks_each, gives_way }
    }

    pub fn invocations(&self) -> i64 {
        self.starts.size() * self.chunks_each
    }

    /// Whether a kernel with these forms and no cast can do the move.
    pub fn fits(&self, (map, starts): (MapForm, Form)) -> bool {
        self.map.cast_from.is_none()
            && !MapForm::choose(&[map], &self.map).1.is_general()
            && !Form::choose(&[starts], &self.starts).is_general()
    }

    /// A bound on the words that [`write`](Self::write) adds, in any form that fits.
    pub fn most_words(&self) -> i64 {
        let stages = self.map.stages.iter().chain([&self.starts]);
        32 + stages.map(|stage| 8 + 12 * stage.steps().count() as i64).sum::<i64>()
    }

    /// Makes addresses relative to bindings that start `leads` bytes earlier, each a multiple of 16.
    pub fn rebase(&mut self, [source, destination, source_indices, destination_indices]: [i64; 4]) {
        let source_unit = self.map.source_bytes(self.unit);
        self.map.stages.last_mut().into_iter().for_each(|last| last.offset += source / source_unit);
        self.starts.offset += destination / self.unit;
        let stages = self.map.stages.iter_mut().map(|stage| (stage, source_indices));
        for (stage, lead) in stages.chain([(&mut self.starts, destination_indices)]) {
            if let Some(lookup) = &mut stage.lookup {
                lookup.offset += lead / lookup.dtype.bytes();
            }
        }
    }

    /// `any_unit` and `any_cast` say whether the kernel takes those as parameters.
    pub fn write(
        &self,
        words: &mut Words,
        (map, starts): (MapForm, Form),
        any_unit: bool,
        any_cast: bool,
    ) {
        words.push([self.invocations()]);
        words.0.extend(any_unit.then_some(self.unit as u32));
        words.0.extend(any_cast.then(|| forms::cast_types(&self.map)));
        words.push([self.length]);
        words.extent(self.chunks_each);
        if starts.looks_up() {
            let columns = self.starts.axes.iter().skip_while(|axis| is_over_tuples(axis));
            let rivals = if self.gives_way { self.starts.size() } else { 0 };
            words.push([columns.map(|axis| axis.extent).product(), rivals]);
        }
        words.stage(starts, &self.starts);
        words.map(map, &self.map);
    }
}
