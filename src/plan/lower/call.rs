//! The caller's own kernels, which see each operand as a whole tensor from the start of its binding.

use super::Lowering;
use crate::Layout;
use crate::map::{Map, Region, Stage};
use crate::plan::graph::Argument;
use crate::plan::{Binding, Call, Command, Id, Kind};

impl Lowering<'_, '_> {
    pub(super) fn call(&mut self, call: &Call<Argument>) {
        let graph = self.graph;
        let destination = |argument: &Argument| match &graph.nodes[argument.id].kind {
            Kind::Input(region) if argument.writes && !graph.spec(argument.id).is_empty() => {
                Some(region)
            }
            _ => None,
        };
        for region in call.bindings.iter().filter_map(destination) {
            self.protect_readers(region);
            for read in call.bindings.iter().filter(|argument| !argument.writes) {
                self.keep_clear(read.id, region);
            }
        }

        let (mut bindings, mut copies) = (Vec::new(), Vec::new());
        for argument @ &Argument { id, writes } in &call.bindings {
            let spec = graph.spec(id);
            if spec.is_empty() {
                bindings.push(Binding { writes, ..self.emitter.scratch_binding(4) });
                continue;
            }
            let region = self.bindable(id, destination(argument)).unwrap_or_else(|| {
                let copy = self.emitter.scratch_tensor(spec);
                self.note(Some(id), None);
                self.emitter.write(&copy, self.values[id].clone());
                copies.extend(destination(argument).map(|region| (id, region, Map::read(&copy))));
                copy
            });
            let offset = (region.view.offset * spec.dtype.bytes()) as u64;
            let size = spec.storage_bytes().next_multiple_of(4);
            bindings.push(Binding { slot: region.slot, offset, size, writes });
        }

        self.note(None, graph.nodes[self.now].result_of);
        self.emitter.emit(Command::Call(call.with_bindings(bindings)));
        for (id, region, copy) in copies {
            self.note(Some(id), None);
            self.emitter.write(region, copy);
        }
    }

    /// Where a value already lies, if a kernel can bind it there. A kernel writes whole words and
    /// texels, so a `destination` must share none.
    fn bindable(&self, id: Id, destination: Option<&Region>) -> Option<Region> {
        let (spec, map) = (self.graph.spec(id), &self.values[id]);
        let view = Stage { offset: map.last().offset, ..spec.storage_view() };
        let region = Region { slot: map.slot?, dtype: spec.dtype, view, owns_texels: false };
        let start = (region.view.offset * spec.dtype.bytes()) as u64;
        let end = start + spec.storage_bytes();
        let is_own = destination.is_none_or(|destination| {
            (spec.layout == Layout::Dense || destination.owns_texels)
                && (end.is_multiple_of(4) || self.emitter.is_padded_from(region.slot, end))
        });
        let is_aligned = start.is_multiple_of(self.emitter.settings.limits.binding_alignment);
        (is_own && is_aligned && map.is_at(&region)).then_some(region)
    }
}
