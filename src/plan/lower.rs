//! Walks the graph in program order. A value stays a map for as long as it can, and only a write
//! into memory becomes commands.

use std::collections::HashMap;

use super::emitter::Emitter;
use super::homes::{self, Usage};
use super::job::Job;
use super::{Graph, Id, Kind, Reduction};
use crate::map::{Indexing, Map, Region, Slot, Stage};
use crate::{Layout, Reduce};

/// A deeper map costs more in arithmetic than a trip through memory does.
const MOST_STAGES: usize = 3;

pub fn lower(graph: &Graph, emitter: &mut Emitter) {
    let usage = homes::find(graph, emitter);
    let values = graph.nodes.iter().map(|node| Map::empty(node.spec.dtype)).collect();
    let mut lowering = Lowering { graph, emitter, usage, values, readers: HashMap::new(), now: 0 };
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.kind.has_effect() || lowering.usage[id].last_user.is_some() {
            lowering.visit(id);
        }
    }
}

struct Lowering<'a, 'b> {
    graph: &'a Graph,
    emitter: &'a mut Emitter<'b>,
    usage: Vec<Usage>,
    values: Vec<Map>,
    /// For each of the caller's tensors, the values whose maps may read it.
    readers: HashMap<Slot, Vec<Id>>,
    now: Id,
}

impl Lowering<'_, '_> {
    fn visit(&mut self, id: Id) {
        self.now = id;
        let node = &self.graph.nodes[id];
        let map = match &node.kind {
            Kind::Check { indices, indexing, step, op } => {
                let indices = self.indices(*indices, None);
                return self.emitter.check(indexing, indices.as_ref(), *step, op);
            }
            _ if node.spec.is_empty() => return,
            Kind::Write { value, to } => return self.assign(to, *value),
            Kind::Scatter { base, indices, updates, indexing, reduction } => {
                return self.scatter([*base, *indices, *updates], indexing, *reduction);
            }
            Kind::Input(region) => Map::read(region),
            Kind::Constant(fill) => Map::constant(node.spec.dtype, node.spec.len() as i64, *fill),
            Kind::Move { x, stage: None } => self.values[*x].clone(),
            Kind::Move { x, stage: Some(stage) } => self.apply(stage.clone(), *x),
            Kind::Gather { x, indices, indexing } => {
                let indices = self.indices(*indices, None);
                self.apply(
                    indexing.stage(&Stage::dense(&self.graph.spec(*x).shape), indices.as_ref()),
                    *x,
                )
            }
        };
        self.values[id] = map;
        match self.usage[id].home.take() {
            Some(home) => {
                self.assign(&home.region, id);
                self.settle(home);
            }
            None => self.register(id),
        }
    }

    /// The map of `stage` over the value `x`, which goes to memory first if the two must not fuse.
    fn apply(&mut self, stage: Stage, x: Id) -> Map {
        let map = &self.values[x];
        // A dispatch binds one index tensor for its source.
        if stage.lookup.is_none() || map.lookups().next().is_none() {
            let fused = map.clone().then(stage.clone());
            if self.is_workable(&fused) {
                return fused;
            }
        }
        Map::read(&self.spill(x, Layout::Dense)).then(stage)
    }

    /// One stage always splits well into windows. Several may scatter any window over the whole source.
    fn is_workable(&self, map: &Map) -> bool {
        map.stages.len() == 1
            || (map.stages.len() <= MOST_STAGES && self.emitter.room.suits_any_order(map))
    }

    /// Computes a value into scratch, where its later users will find it.
    fn spill(&mut self, id: Id, layout: Layout) -> Region {
        let region = self.emitter.scratch_tensor(&self.graph.spec(id).with_layout(layout));
        let map = std::mem::replace(&mut self.values[id], Map::read(&region));
        self.emitter.write(&region, map);
        region
    }

    /// Spills a value unless it is safe from a write to `region`.
    fn keep_clear(&mut self, id: Id, region: &Region) {
        let room = self.emitter.room;
        let written = room.bind_region(region);
        if room.reads(&self.values[id]).any(|read| read.overlaps(&written)) {
            self.spill(id, Layout::Dense);
        }
    }

    /// Saves the values that later nodes need from a write to `region`.
    fn protect_readers(&mut self, region: &Region) {
        let Some(mut readers) = self.readers.remove(&region.slot) else { return };
        readers.retain(|&id| self.usage[id].last_user > Some(self.now));
        readers.iter().for_each(|&id| self.keep_clear(id, region));
        self.readers.insert(region.slot, readers);
    }

    fn register(&mut self, id: Id) {
        for read in self.emitter.room.reads(&self.values[id]) {
            if matches!(read.slot, Slot::Tensor(_)) {
                self.readers.entry(read.slot).or_default().push(id);
            }
        }
    }

    /// Notes that the current node now lies in its home.
    fn settle(&mut self, home: homes::Home) {
        self.values[self.now] = Map::read(&home.region);
        if !home.inherited {
            self.register(self.now);
        }
        self.usage[self.now].home = Some(home);
    }

    /// Makes `region` hold a value.
    fn assign(&mut self, region: &Region, id: Id) {
        let is_home = self.usage[id].home.as_ref().is_some_and(|home| home.region == *region);
        if !self.values[id].is_at(region) {
            self.protect_readers(region);
            self.keep_clear(id, region);
            self.emitter.write(region, self.values[id].clone());
        } else if !is_home {
            self.emitter.zero_spare_lanes(region);
        }
    }

    /// A value as a tensor in memory that `suits`, and that a write to `clear_of` leaves alone.
    fn in_memory(
        &mut self,
        id: Id,
        clear_of: Option<&Region>,
        suits: impl Fn(&Region) -> bool,
    ) -> Region {
        if let Some(region) = clear_of {
            self.keep_clear(id, region);
        }
        let region = self.values[id].as_region(&self.graph.spec(id).shape);
        region.filter(suits).unwrap_or_else(|| self.spill(id, Layout::Dense))
    }

    /// `None` if there is no index to read.
    fn indices(&mut self, id: Id, clear_of: Option<&Region>) -> Option<Region> {
        let room = self.emitter.room;
        // No window may have to split a tuple, or visit tuples out of order.
        let splits_well = |indices: &Region| {
            let view = &indices.view;
            let has_compact_tuples =
                view.axes.last().is_some_and(|axis| axis.step.stride.abs() <= 2);
            room.holds(view.span(), indices.dtype.bytes())
                || (view.is_in_storage_order() && has_compact_tuples)
        };
        (!self.graph.spec(id).is_empty()).then(|| self.in_memory(id, clear_of, splits_well))
    }

    fn scatter(
        &mut self,
        [base, indices, updates]: [Id; 3],
        indexing: &Indexing,
        reduction: Reduction,
    ) {
        let Some(home) = self.usage[self.now].home.take() else { return };
        let region = &home.region;
        if self.graph.spec(updates).is_empty() {
            self.assign(region, base);
            return self.settle(home);
        }

        let indices = self.indices(indices, Some(region));
        let target = indexing.stage(&region.view, indices.as_ref());
        let updates = if reduction.reduce == Reduce::Replace {
            self.keep_clear(updates, region);
            self.emitter
                .prepare(self.values[updates].clone(), |map| Job::lines_up(&target, map, true))
        } else {
            Map::read(&self.in_memory(updates, Some(region), |_| true))
        };
        self.assign(region, base);
        self.protect_readers(region);
        self.emitter.scatter(Job::new(region.slot, target, updates), reduction);
        self.settle(home);
    }
}
