//! Walks the graph in program order. A value stays a map for as long as it can, and only a write
//! into memory becomes commands.

mod call;
mod image;

use std::collections::HashSet;

use super::emitter::Emitter;
use super::explain::Note;
use super::homes::{self, Usage};
use super::job::Job;
use super::readers::Readers;
use super::{Graph, Id, Kind, Reduction, Step};
use crate::map::{Axis, Indexing, Map, Region, Stage};
use crate::{Layout, Reduce};

/// A deeper map costs more in arithmetic than a trip through memory does.
const MOST_STAGES: usize = 4;
/// A map of several stages is computed once, rather than fused, if an op would read it this many
/// times over,
const MOST_REREADS: i64 = 4;
/// unless the op is so small that another dispatch would cost more.
const FEW_READS: i64 = 1 << 20;

pub fn lower(graph: &Graph, emitter: &mut Emitter) {
    let usage = homes::find(graph, emitter, emitter.settings.fuses);
    // Any other node gets its map when it is visited.
    let unvisited = |dtype| Map { slot: None, dtype, cast_from: None, stages: Vec::new() };
    let specs = graph.nodes.iter().map(|node| &node.spec);
    let values = specs
        .map(|it| if it.is_empty() { Map::empty(it.dtype) } else { unvisited(it.dtype) })
        .collect();
    let mut lowering = Lowering {
        graph,
        emitter,
        usage,
        values,
        readers: Readers::default(),
        stored: vec![false; graph.nodes.len()],
        now: 0,
    };
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.kind.has_effect() || lowering.usage[id].last_user.is_some() {
            lowering.visit(id);
            // A large batch then keeps to memory that is in the cache.
            for operand in node.kind.operands() {
                if lowering.usage[operand].last_user == Some(id) {
                    (lowering.values[operand].stages, lowering.usage[operand].home) =
                        (Vec::new(), None);
                }
            }
        }
    }
}

struct Lowering<'a, 'b> {
    graph: &'a Graph,
    emitter: &'a mut Emitter<'b>,
    usage: Vec<Usage>,
    values: Vec<Map>,
    readers: Readers,
    /// Whether each value has been computed into memory.
    stored: Vec<bool>,
    now: Id,
}

impl Lowering<'_, '_> {
    fn visit(&mut self, id: Id) {
        self.now = id;
        let node = &self.graph.nodes[id];
        let map = match &node.kind {
            Kind::Check { indices, indexing, step } => {
                let indices = self.indices(*indices, None);
                self.note(None, Some(*step));
                return self.emitter.check(indexing, indices.as_ref(), *step);
            }
            _ if node.spec.is_empty() => return,
            Kind::Call(call) => return self.call(call),
            Kind::Image(copy) => return self.copy_image(copy),
            Kind::Convert { x, conversion } => self.convert_pixels(*x, conversion),
            Kind::Blank => {
                self.stored[id] = true;
                Map::read(&self.emitter.scratch_tensor(&node.spec))
            }
            Kind::Write { value, to } => return self.assign(to, *value),
            Kind::Scatter { base, indices, updates, indexing, reduction } => {
                return self.scatter([*base, *indices, *updates], indexing, *reduction);
            }
            Kind::Assemble { base, parts } => return self.assemble(*base, parts),
            Kind::Cast { x } => self.convert(*x, |map| map.cast(node.spec.dtype)),
            Kind::Bitcast { x } => self.convert(*x, |map| map.bitcast(node.spec.dtype)),
            Kind::Input(region) => Map::read(region),
            Kind::Constant(fill) => Map::constant(node.spec.dtype, node.spec.len() as i64, *fill),
            Kind::Move { x, stage: None } | Kind::Upload { x } => self.values[*x].clone(),
            Kind::Move { x, stage: Some(stage) } => self.apply(stage, *x),
            Kind::Gather { x, indices, indexing } => {
                let indices = self.indices(*indices, None);
                self.apply(
                    &indexing.stage(&Stage::dense(&self.graph.spec(*x).shape), indices.as_ref()),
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
    fn apply(&mut self, stage: &Stage, x: Id) -> Map {
        let map = &self.values[x];
        let reads: i64 = stage.axes.iter().map(Axis::positions).product();
        let is_slower =
            map.stages.len() > 1 && reads >= FEW_READS.max(MOST_REREADS * map.stages[0].size());
        // A dispatch binds one index tensor for its source.
        if !is_slower && (stage.lookup.is_none() || map.lookups().next().is_none()) {
            let fused = map.clone().then(stage.clone());
            if self.is_workable(&fused) {
                return fused;
            }
        }
        Map::read(&self.spill(x)).then(stage.clone())
    }

    /// The value `x` as another type. `converted` must succeed on a tensor that lies dense in scratch.
    fn convert(&mut self, x: Id, converted: impl Fn(&Map) -> Option<Map>) -> Map {
        converted(&self.values[x])
            .or_else(|| converted(&Map::read(&self.spill(x))))
            .expect("the op checked the types")
    }

    /// One stage always splits well into windows. Several may scatter any window over the whole source.
    fn is_workable(&self, map: &Map) -> bool {
        map.stages.len() == 1
            || (map.stages.len() <= MOST_STAGES && self.emitter.room.suits_any_order(map))
    }

    /// Computes a value into dense scratch, where its later users will find it.
    fn spill(&mut self, id: Id) -> Region {
        self.note(Some(id), None);
        self.stored[id] = true;
        let region = self.emitter.scratch_tensor(&self.graph.spec(id).with_layout(Layout::Dense));
        let map = std::mem::replace(&mut self.values[id], Map::read(&region));
        self.emitter.write(&region, map);
        region
    }

    /// Spills a value unless it is safe from a write to `region`.
    fn keep_clear(&mut self, id: Id, region: &Region) {
        let room = self.emitter.room;
        let written = room.bind_region(region);
        if room.reads(&self.values[id]).any(|read| read.overlaps(&written)) {
            self.spill(id);
        }
    }

    /// Saves the values that later nodes need from a write to `region`.
    fn protect_readers(&mut self, region: &Region) {
        for id in self.readers.take(self.emitter.room.unaligned().bind_region(region)) {
            if self.usage[id].last_user <= Some(self.now) {
                continue;
            }
            if self.values[id].passes_between(region) {
                self.register(id);
            } else {
                self.keep_clear(id, region);
            }
        }
    }

    fn register(&mut self, id: Id) {
        let room = self.emitter.room.unaligned();
        let reads = room.reads(&self.values[id]);
        for read in reads.filter(|read| self.emitter.writes_to(read.slot) > 0) {
            self.readers.insert(id, read);
        }
    }

    /// Notes that the current node now lies in its home.
    fn settle(&mut self, home: Box<homes::Home>) {
        self.values[self.now] = Map::read(&home.region);
        self.stored[self.now] = true;
        // If only one node writes the slot, it is the one that this is the home for.
        if !home.inherited && self.emitter.writes_to(home.region.slot) > 1 {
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
            self.note(Some(id), self.graph.nodes[self.now].result_of);
            self.emitter.write(region, self.values[id].clone());
        } else if !is_home {
            self.note(Some(id), self.graph.nodes[self.now].result_of);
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
        region.filter(suits).unwrap_or_else(|| self.spill(id))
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
        self.keep_clear(updates, region);
        let is_move = reduction.reduce == Reduce::Replace;
        let source = if is_move {
            self.values[updates].clone()
        } else {
            Map::read(&self.in_memory(updates, None, |_| true))
        };
        self.assign(region, base);
        self.protect_readers(region);
        self.note(Some(updates), self.graph.nodes[self.now].result_of);
        for (target, share) in indexing.parts(&region.view, indices.as_ref()) {
            let mut source = share.into_iter().fold(source.clone(), Map::then);
            if is_move {
                source = self.emitter.prepare(source, |map| Job::lines_up(&target, map, true));
            }
            self.emitter.scatter(Job::new(region.slot, target, source), reduction);
        }
        self.settle(home);
    }

    fn assemble(&mut self, base: Option<Id>, parts: &[(Id, Vec<usize>)]) {
        let Some(home) = self.usage[self.now].home.take() else { return };
        let (graph, region) = (self.graph, &home.region);
        let parts = parts.iter().filter(|(part, _)| !graph.spec(*part).is_empty());
        let parts: Vec<_> = parts
            .map(|(part, start)| (*part, region.window(start, &graph.spec(*part).shape)))
            .collect();

        // Nothing may be overwritten before it is read. Over a base that stays put, a part's own
        // window is all that changes, and `assign` sees to that.
        let copied_base = base.filter(|&base| !self.values[base].is_at(region));
        for (part, window) in &parts {
            if copied_base.is_some() || (base.is_none() && !self.values[*part].is_at(window)) {
                self.keep_clear(*part, region);
            }
        }
        base.into_iter().for_each(|base| self.assign(region, base));
        parts.iter().for_each(|(part, window)| self.assign(window, *part));
        if base.is_none() && parts.len() > 1 {
            self.emitter.zero_spare_lanes(region);
        }
        self.settle(home);
    }

    /// Records that the next commands move `value`, with every op fused into it, on behalf of `user`.
    fn note(&mut self, value: Option<Id>, user: Option<Step>) {
        if !(self.emitter.settings.takes_notes || self.emitter.settings.takes_times) {
            return;
        }
        let (mut steps, mut pending, mut seen) =
            (Vec::from_iter(user), Vec::from_iter(value), HashSet::new());
        while let Some(id) = pending.pop() {
            if !self.stored[id] && seen.insert(id) {
                steps.extend(self.graph.nodes[id].result_of);
                pending.extend(self.graph.nodes[id].kind.operands());
            }
        }
        steps.sort();
        steps.dedup();
        let bytes =
            value.map(|value| self.graph.spec(value).len() * self.graph.spec(value).dtype.size());
        self.emitter.notes.push(Note { steps, bytes });
    }
}
