//! Visits the nodes in program order, keeping each value as a map. A value is *spilled*, that is computed
//! into scratch, only if it cannot fuse, a write would overwrite its source, or it pins much more scratch.

mod call;
mod conversion;
mod live;
mod mask;
mod reorder;
mod sampler;

use super::destinations::{Destination, Usage};
use call::OperandCopies;

use super::pins::Pins;
use super::readers::Readers;
use super::{
    CHUNK_ALIGNMENT, FuseOptions, Legality, Note, NoteId, NoteKind, RowWeights, Write, Writes,
};
use crate::graph::{Graph, NodeId, NodeKind, Reduction, Step};
use crate::map::{Axis, Conversion, Indexing, Map, Placing, Sampler, Slot, Stage, View};
use crate::plan::ir::{Binding, Owner, SlotTable};
use crate::types::{Layout, Reduce};

/// A deeper map costs more in arithmetic than a trip through memory does.
const MAX_STAGES: usize = 4;
/// The same where memory matters more than speed. Deeper maps could overflow a dispatch's parameters.
pub const MAX_FORCED_STAGES: usize = 8;
/// A map of several stages is spilled if an op would read each element this many times, as a `tile` may.
const MAX_REREADS: i64 = 4;
/// That does not apply to an op with fewer reads than this, where another dispatch would cost more.
const FEW_READS: i64 = 1 << 20;

/// `observe` is shown the map of each node, once that has been visited.
pub fn walk(
    graph: &Graph,
    usage: Vec<Usage>,
    slots: &mut SlotTable,
    legality: &dyn Legality,
    options: FuseOptions,
    mut observe: impl FnMut(NodeId, &Map),
) -> Writes {
    // Empty nodes are never visited, so they get their maps now.
    let unvisited =
        |dtype| Map { slot: None, dtype, cast_from: None, conversion: None, stages: Vec::new() };
    let specs = graph.nodes.iter().map(|node| &node.spec);
    let values = specs
        .map(|spec| if spec.is_empty() { Map::empty(spec.dtype) } else { unvisited(spec.dtype) })
        .collect();
    let mut walk = Walk {
        graph,
        slots,
        legality,
        options,
        writes: Writes::default(),
        usage,
        values,
        readers: Readers::default(),
        image_readers: Vec::new(),
        pins: Pins::default(),
        copies: OperandCopies::default(),
        is_stored: vec![false; graph.nodes.len()],
        now: 0,
    };
    for (id, node) in graph.nodes.iter().enumerate() {
        if walk.usage[id].last_user.is_some() {
            walk.visit_and_unpin(id);
            observe(id, &walk.values[id]);
            // Freeing each map after its last use keeps a large batch's planning in the CPU's cache.
            for operand in node.kind.operands() {
                if walk.usage[operand].last_user == Some(id) {
                    (walk.values[operand], walk.usage[operand].destination) =
                        (unvisited(graph.spec(operand).dtype), None);
                }
            }
        }
    }
    walk.writes
}

struct Walk<'a, 'b> {
    graph: &'a Graph,
    slots: &'a mut SlotTable<'b>,
    legality: &'a dyn Legality,
    options: FuseOptions<'a>,
    writes: Writes,
    usage: Vec<Usage>,
    values: Vec<Map>,
    readers: Readers,
    /// The values that may still sample an image.
    image_readers: Vec<NodeId>,
    pins: Pins,
    copies: OperandCopies,
    is_stored: Vec<bool>,
    /// The node being visited.
    now: NodeId,
}

impl Walk<'_, '_> {
    fn visit_and_unpin(&mut self, id: NodeId) {
        self.now = id;
        let (kind, slots) = (&self.graph.nodes[id].kind, self.slots.scratch.len());
        let own = self.usage[id].destination.as_ref().map(|own| own.view.slot);
        if matches!((own, kind), (Some(Slot::Scratch(_)), _) | (None, NodeKind::Uninitialised)) {
            self.unpin();
        }
        self.visit(id);
        self.track_pin(id);
        // Spilling a resize at once would only part it from the moves that follow.
        if self.slots.scratch.len() > slots && !matches!(kind, NodeKind::Resize { .. }) {
            self.unpin();
        }
    }

    fn track_pin(&mut self, id: NodeId) {
        let (map, Some(last_user)) = (&self.values[id], self.usage[id].last_user) else { return };
        for slot in map.slots() {
            if let Slot::Scratch(slot) = slot {
                let bytes = (!self.is_stored[id]).then(|| self.graph.spec(id).storage_bytes());
                self.pins.add(id, bytes, last_user, slot, &self.slots.scratch);
            }
        }
    }

    fn unpin(&mut self) {
        for id in self.pins.take(self.now, &self.slots.scratch) {
            if self.options.forced.is_none() && !self.is_stored[id] && !self.usage[id].forbids_copy
            {
                self.spill(id);
            }
        }
    }

    fn visit(&mut self, id: NodeId) {
        let (node, dtype) = (&self.graph.nodes[id], self.graph.spec(id).dtype);
        let map = match &node.kind {
            NodeKind::Check { indices, indexing, step } => {
                let Some(indices) = self.indices(*indices, None) else { return };
                self.note(|_| Note { steps: vec![*step], kind: NoteKind::ChecksIndices });
                let indexing = Box::new(indexing.clone());
                return self.push(Write::Check { indices, indexing, step: *step });
            }
            _ if node.spec.is_empty() => return,
            NodeKind::Call(dispatch) => return self.call(dispatch),
            NodeKind::Repack { x, compact } => return self.repack(*x, *compact),
            NodeKind::Addresses(stage) => Conversion::of_addresses(stage.clone(), dtype),
            NodeKind::Extents(words) => self.extents(words),
            NodeKind::ImageCopy(copy) => return self.copy_image(copy),
            NodeKind::WriteTexels { x, conversion, image } => {
                return self.write_texels(*x, **conversion, *image);
            }
            NodeKind::ReadTexels { conversion, memory, stage } => {
                self.read_texels(**conversion, memory, stage)
            }
            NodeKind::Resize { x, boxes, axes, resize } => self.resize(*x, *boxes, *axes, resize),
            NodeKind::Uninitialised => return self.uninitialised(),
            NodeKind::Store { value, to } => return self.assign(to, *value),
            NodeKind::Scatter { base, indices, updates, indexing, reduction } => {
                return self.scatter([*base, *indices, *updates], indexing, *reduction);
            }
            NodeKind::Assemble { base, parts } => return self.assemble(*base, parts),
            NodeKind::Convert { x, coefficients, formula } => {
                self.convert(*x, coefficients, *formula)
            }
            NodeKind::Mask(own) => self.mask(own),
            NodeKind::Cast { x } => self.retype(*x, |map| map.cast(dtype)),
            NodeKind::Bitcast { x } => self.retype(*x, |map| map.bitcast(dtype)),
            NodeKind::Input(view) => Map::read(view),
            NodeKind::Constant(fill) => Map::constant(dtype, node.spec.len() as i64, *fill),
            NodeKind::Rearrange { x, stage: None } | NodeKind::Upload { x } => {
                self.values[*x].clone()
            }
            NodeKind::Rearrange { x, stage: Some(stage) } => self.apply(stage, *x),
            NodeKind::Gather { x, indices, indexing } => {
                let indices = self.indices(*indices, None);
                let data = Stage::dense(&self.graph.spec(*x).shape);
                self.apply(&indexing.stage(&data, indices.as_ref()), *x)
            }
        };
        self.values[id] = map;
        match self.usage[id].destination.take() {
            Some(destination) => {
                self.assign(&destination.view, id);
                self.mark_stored(self.now, destination);
            }
            None => self.track_reads(id),
        }
    }

    /// The map of `stage` over the value `x`, which goes to memory first if the two must not fuse.
    fn apply(&mut self, stage: &Stage, x: NodeId) -> Map {
        let map = &self.values[x];
        let reads: i64 = stage.axes.iter().map(Axis::positions).product();
        let computes = map.conversion.as_ref().is_some_and(|own| !own.is_iota())
            && map.sampler().is_none_or(|own| own.tap_count() > 1);
        let is_slower = self.options.forced.is_none()
            && (map.stages.len() > 1 || computes)
            && reads >= FEW_READS.max(MAX_REREADS * map.stages[0].size());
        // A dispatch binds one index tensor for its source.
        if !is_slower && (stage.lookup.is_none() || map.lookups().next().is_none()) {
            let fused = map.clone().then(stage.clone());
            if self.can_stay_fused(&fused) {
                return fused;
            } else if let Some(joined) = self.with_joined_coefficients(&fused, x, false) {
                return joined;
            }
        }
        Map::read(&self.spill(x)).then(stage.clone())
    }

    /// The value `x` in another form. `converted` must succeed on a tensor that lies dense in scratch.
    fn retype(&mut self, x: NodeId, converted: impl Fn(&Map) -> Option<Map>) -> Map {
        converted(&self.values[x])
            .or_else(|| converted(&Map::read(&self.spill(x))))
            .expect("the op checked the types")
    }

    fn can_stay_fused(&self, map: &Map) -> bool {
        let max = if self.options.forced.is_some() { MAX_FORCED_STAGES } else { MAX_STAGES };
        match map.conversion {
            Some(_) => map.stages.len() <= max && self.can_stay_converted(map),
            None => {
                map.stages.len() == 1
                    || (map.stages.len() <= max && self.legality.can_split_map(map))
            }
        }
    }

    /// Computes a value into dense scratch, where its later users will find it.
    fn spill(&mut self, id: NodeId) -> View {
        self.note_move(id, None);
        self.is_stored[id] = true;
        let view = self
            .slots
            .new_scratch_for(Owner::Spill(id), &self.graph.spec(id).with_layout(Layout::Dense));
        let source = std::mem::replace(&mut self.values[id], Map::read(&view));
        self.write(id, &view, source);
        self.track_pin(id);
        view
    }

    fn spill_if_overwritten(&mut self, id: NodeId, view: &View) {
        if self.legality.would_overlap(&self.values[id], view) {
            self.spill(id);
        }
    }

    /// Before a write to `view`, spills the values that read it and that later nodes need.
    fn spill_readers(&mut self, view: &View) {
        for id in self.readers.take(Binding::of_view(view, CHUNK_ALIGNMENT)) {
            if let Some(copy) = id.checked_sub(self.values.len()) {
                self.copies.forget(copy);
                continue;
            } else if self.usage[id].last_user <= Some(self.now) {
                continue;
            }
            if self.values[id].is_disjoint_from(view) {
                self.track_reads(id);
            } else {
                self.spill_if_overwritten(id, view);
            }
        }
    }

    fn track_reads(&mut self, id: NodeId) {
        let map = &self.values[id];
        self.image_readers.extend(map.sampler().and_then(Sampler::image).map(|_| id));
        let reads = Binding::read_by(map, map.dtype.bytes(), CHUNK_ALIGNMENT);
        for read in reads.filter(|read| self.slots.writers(read.slot) > 0) {
            self.readers.insert(id, read);
        }
    }

    /// From now on, a value is read from its destination.
    fn mark_stored(&mut self, id: NodeId, destination: Box<Destination>) {
        self.values[id] = Map::read(&destination.view);
        self.is_stored[id] = true;
        // A later write may overwrite the value, unless the slot's only writer is the one that stores it.
        if !destination.is_reused_by_user && self.slots.writers(destination.view.slot) > 1 {
            self.track_reads(id);
        }
        self.usage[id].destination = Some(destination);
    }

    /// Makes `view` hold a value.
    fn assign(&mut self, view: &View, id: NodeId) {
        let own = self.usage[id].destination.as_ref();
        let is_destination = own.is_some_and(|own| own.view == *view);
        if !self.values[id].is_stored_in(view) {
            self.spill_readers(view);
            if self.values[id].slot == Some(view.slot) && self.reorder(id, view) {
                return;
            }
            self.spill_if_overwritten(id, view);
            self.spill_unless_writable(id, &view.stage);
            self.note_move(id, self.graph.nodes[self.now].result_of);
            self.write(id, view, self.values[id].clone());
        } else if !is_destination {
            self.note_move(id, self.graph.nodes[self.now].result_of);
            self.zero_spare_lanes(view);
        }
    }

    /// A value as a tensor in memory that `suits`, and that a write into `to` leaves alone.
    fn in_memory(&mut self, id: NodeId, to: Option<&View>, suits: impl Fn(&View) -> bool) -> View {
        to.into_iter().for_each(|to| self.spill_if_overwritten(id, to));
        let view = self.values[id].as_view(&self.graph.spec(id).shape);
        view.filter(suits).unwrap_or_else(|| self.spill(id))
    }

    /// `None` if there is no index to read.
    fn indices(&mut self, id: NodeId, written: Option<&View>) -> Option<View> {
        let legality = self.legality;
        let can_split = |indices: &View| legality.can_split_indices(indices);
        (!self.graph.spec(id).is_empty()).then(|| self.in_memory(id, written, can_split))
    }

    fn scatter(&mut self, operands: [NodeId; 3], indexing: &Indexing, reduction: Reduction) {
        let [base, indices, updates] = operands;
        let Some(destination) = self.usage[self.now].destination.take() else { return };
        let view = &destination.view;
        if self.graph.spec(updates).is_empty() {
            self.assign(view, base);
            return self.mark_stored(self.now, destination);
        }

        let indices = self.indices(indices, Some(view));
        self.spill_if_overwritten(updates, view);
        let parts = indexing.parts(&view.stage, indices.as_ref());
        let (source, weights) = self.updates(updates, &parts, reduction.reduce);
        let Map { slot, conversion, stages, .. } = &self.values[base];
        let has_zero_base =
            slot.is_none() && conversion.is_none() && stages.iter().all(|own| own.fill == 0);
        let reduction = Reduction { has_zero_base, ..reduction };
        self.assign(view, base);
        self.spill_readers(view);
        self.note_move(updates, self.graph.nodes[self.now].result_of);
        let is_live_move = reduction.reduce == Reduce::Replace && reduction.unique;
        for (to, share) in parts {
            if let Some(live) =
                self.live_write(updates, view.slot, &to, &source).filter(|_| is_live_move)
            {
                self.push(Write::Live(live));
                continue;
            }
            let (updates, weights) =
                (share.into_iter().fold(source.clone(), Map::then), weights.clone());
            self.push(Write::Scatter {
                slot: view.slot,
                destination: to,
                updates,
                reduction,
                weights,
            });
        }
        self.mark_stored(self.now, destination);
    }

    /// A scatter's updates, in a form that its kernels can read. `replace` is a move, and reads any map. A reduction
    /// reads only a view, which may have weights.
    fn updates(
        &mut self,
        id: NodeId,
        parts: &[(Stage, Option<Stage>)],
        reduce: Reduce,
    ) -> (Map, Option<Box<RowWeights>>) {
        match (parts, reduce) {
            ([(to, None)], Reduce::Replace) => self.spill_unless_writable(id, to),
            (_, Reduce::Replace) if self.values[id].conversion.is_none() => {}
            _ => match self.weighted_rows(id, &parts[0].0).filter(|_| reduce != Reduce::Replace) {
                Some((rows, weights)) => return (rows, Some(weights)),
                None => return (Map::read(&self.in_memory(id, None, |_| true)), None),
            },
        }
        (self.values[id].clone(), None)
    }

    fn assemble(&mut self, base: Option<NodeId>, parts: &[(NodeId, Placing)]) {
        let Some(destination) = self.usage[self.now].destination.take() else { return };
        let (graph, view) = (self.graph, &destination.view);
        let parts = parts.iter().filter(|(part, _)| !graph.spec(*part).is_empty());
        let parts: Vec<_> = parts
            .map(|(part, at)| (*part, view.stepped_window(at, &graph.spec(*part).shape)))
            .collect();

        // A part must not be overwritten before it is read. If the base is already in place, only the part's
        // own window changes, which `assign` checks. Otherwise all of the view does.
        let copied_base = base.filter(|&base| !self.values[base].is_stored_in(view));
        for (part, window) in &parts {
            if copied_base.is_some() || (base.is_none() && !self.values[*part].is_stored_in(window))
            {
                self.spill_if_overwritten(*part, view);
            }
        }
        base.into_iter().for_each(|base| self.assign(view, base));
        parts.iter().for_each(|(part, window)| self.assign(window, *part));
        if base.is_none() && parts.len() > 1 {
            self.zero_spare_lanes(view);
        }
        self.mark_stored(self.now, destination);
    }

    fn zero_spare_lanes(&mut self, view: &View) {
        if view.is_whole_packed {
            self.push(Write::ZeroSpareLanes(view.clone()));
        }
    }

    fn push(&mut self, write: Write) {
        self.writes.list.push((write, self.last_note()));
    }

    fn last_note(&self) -> NoteId {
        self.writes.notes.len().saturating_sub(1)
    }

    /// Says what the writes that follow are for.
    fn note(&mut self, note: impl FnOnce(&Self) -> Note) {
        if self.options.takes_notes {
            self.writes.notes.push(note(self));
        }
    }

    fn note_move(&mut self, value: NodeId, user: Option<Step>) {
        self.note(|walk| Note::of_move(walk.graph, &walk.is_stored, value, user));
    }
}
