//! A caller's kernel, or a routine. An operand that it cannot bind is copied to scratch, and back if it is written.

use rustc_hash::FxHashMap;

use super::Walk;
use crate::graph::{Callee, KernelCall, KernelOperand, LiveBox, NodeId, NodeKind, Passing};
use crate::map::{Map, Slot, Stage, View};
use crate::plan::fuse::{CHUNK_ALIGNMENT, Note, NoteKind, Write};
use crate::plan::ir::{Binding, Owner};
use crate::types::{Layout, Spec};

/// The copies that kernels have read. A later kernel that reads the same map shares one, whichever node it names.
#[derive(Default)]
pub struct OperandCopies {
    /// The map, its spec, and its copy. `None` once its source has been overwritten.
    all: Vec<Option<(Map, Spec, View)>>,
    /// Indices into `all`, by where the map's data and its indices begin.
    by_source: FxHashMap<[Option<(Slot, i64)>; 2], Vec<usize>>,
}

impl OperandCopies {
    fn key(map: &Map) -> [Option<(Slot, i64)>; 2] {
        let lookup = map.lookups().flat_map(|stage| &stage.lookup).next();
        [map.slot.map(|slot| (slot, map.last().offset)), lookup.map(|own| (own.slot, own.offset))]
    }

    fn find(&self, map: &Map, spec: &Spec) -> Option<View> {
        // A few suffice, and looking through all could take quadratic time.
        let recent = self.by_source.get(&Self::key(map))?.iter().rev().take(64);
        let is_dense = |spec: &Spec| spec.layout == Layout::Dense;
        let mut copies = recent.flat_map(|&at| &self.all[at]);
        let found = copies
            .find(|(own, of, _)| own == map && (of == spec || is_dense(of) && is_dense(spec)));
        found.map(|(.., copy)| copy.clone())
    }

    fn add(&mut self, map: Map, spec: Spec, copy: View) -> usize {
        self.by_source.entry(Self::key(&map)).or_default().push(self.all.len());
        self.all.push(Some((map, spec, copy)));
        self.all.len() - 1
    }

    pub fn forget_where(&mut self, is_stale: impl Fn(&Map) -> bool) {
        self.all.iter_mut().for_each(|own| _ = own.take_if(|(map, ..)| is_stale(map)));
    }

    pub fn forget(&mut self, at: usize) {
        self.all[at] = None;
    }
}

impl Walk<'_, '_> {
    /// Gives the node scratch. That goes unused if its kernel can write straight to its destination.
    pub(super) fn uninitialised(&mut self) {
        let (id, spec) = (self.now, self.graph.spec(self.now));
        let own = self.usage[id].destination.take_if(|_| self.options.is_forced(id));
        let view = own.map_or_else(
            || self.slots.new_scratch_for(Owner::Destination(id), spec),
            |own| own.view,
        );
        (self.values[id], self.is_stored[id]) = (Map::read(&view), true);
    }

    pub(super) fn call(&mut self, dispatch: &KernelCall<KernelOperand>) {
        let graph = self.graph;
        let tensor = |operand: &KernelOperand| match &graph.nodes[operand.id].kind {
            NodeKind::Input(view) if operand.writes && view.stage.size() > 0 => Some(view),
            _ => None,
        };
        for view in dispatch.bindings.iter().filter_map(tensor) {
            self.spill_readers(view);
            for read in dispatch.bindings.iter().filter(|operand| !operand.writes) {
                self.spill_if_overwritten(read.id, view);
            }
        }
        let operands = || dispatch.bindings.iter().zip(dispatch.passings.iter().copied());
        for (result, passing) in operands().filter(|own| own.0.writes && tensor(own.0).is_none()) {
            self.place_result(result.id, passing, &dispatch.bindings);
        }

        let (mut copies_back, mut pushed, mut copied) = (Vec::new(), dispatch.pushed.clone(), None);
        let mut passings = dispatch.passings.iter().copied().enumerate();
        let bound = dispatch.map(|operand @ &KernelOperand { id, writes }| {
            let (spec, written) = (graph.spec(id), tensor(operand));
            let (number, passing) = passings.next().unwrap_or_default();
            if spec.is_empty() {
                // Vulkan has no empty binding.
                return Binding { slot: self.slots.new_scratch(4), offset: 0, size: 16, writes };
            }
            let found = self.locate(spec, &self.values[id], written, passing);
            if passing.forbids_copy
                && found.as_ref().is_none_or(|own| self.slots.is_spill(own.0.slot))
            {
                copied.get_or_insert(number);
            }
            let (view, range) = found.unwrap_or_else(|| {
                let copy = self.copy_operand(id, writes);
                copies_back.extend(written.map(|to| (id, to.clone(), Map::read(&copy))));
                // A shared copy may have been made for another shape.
                let copy = View::whole(spec, copy.slot);
                let range = whole_range(&copy, spec);
                (copy, range)
            });
            push_place(&mut pushed, passing, &view, range);
            Binding { writes, ..range }
        });
        let step = graph.nodes[self.now].result_of;
        let forbidden_copy = step.map(|step| step.index).zip(copied);
        let kind = match dispatch.callee {
            Callee::User(_) => NoteKind::RunsUserKernel(dispatch.name.clone()),
            Callee::Own(_) => NoteKind::RunsRoutine,
        };
        self.note(|_| Note { steps: Vec::from_iter(step), kind });
        self.push(Write::Call(Box::new(KernelCall { pushed, forbidden_copy, ..bound })));
        for (id, to, copy) in copies_back {
            self.note_copy(id);
            self.push(Write::Map(to, copy));
        }
    }

    /// Where a value lies and the range that holds it, if a kernel can take it there. `written` is its view if the
    /// kernel writes it.
    fn locate(
        &self,
        spec: &Spec,
        value: &Map,
        written: Option<&View>,
        passing: Passing,
    ) -> Option<(View, Binding)> {
        let (view, range) = if passing.is_strided {
            let view = value.as_view(&spec.shape).filter(|view| view.stage.is_strided())?;
            let range = self.legality.kernel_range(&view, passing.is_by_address)?;
            (view, range)
        } else {
            let view = self.legality.bindable(spec, value, written, self.slots)?;
            let range = whole_range(&view, spec);
            (view, range)
        };
        (!passing.is_by_address || self.slots.has_address(view.slot)).then_some((view, range))
    }

    pub(super) fn note_copy(&mut self, id: NodeId) {
        let is_ours = matches!(&self.graph.nodes[self.now].kind, NodeKind::Call(call) if matches!(call.callee, Callee::Own(_)));
        self.note(|walk| {
            let note = Note::of_move(walk.graph, &walk.is_stored, id, None);
            if is_ours { note } else { note.for_kernel() }
        });
    }

    /// Moves a result to its destination, if the kernel can bind that and binds it for nothing else.
    fn place_result(&mut self, id: NodeId, passing: Passing, operands: &[KernelOperand]) {
        let Some(destination) = self.usage[id].destination.take() else { return };
        let (view, spec) = (&destination.view, self.graph.spec(id));
        let is_bound =
            |other: &KernelOperand| self.legality.would_overlap(&self.values[other.id], view);
        let is_bindable = self.locate(spec, &Map::read(view), Some(view), passing).is_some();
        // A kernel writes whole words, and what follows the live part must stay.
        let live = self.graph.nodes[id].live.as_ref().filter(|_| !passing.is_strided);
        let ends_on_word = live.is_none_or(|live| {
            (LiveBox::new(live, &spec.shape).count() * spec.dtype.bytes()).known_divisor() % 4 == 0
        });
        if is_bindable && ends_on_word && !view.is_whole_packed && !operands.iter().any(is_bound) {
            self.spill_readers(view);
            self.mark_stored(id, destination);
        }
    }

    fn copy_operand(&mut self, id: NodeId, writes: bool) -> View {
        let spec = self.graph.spec(id);
        self.spill_unless_writable(id, &Stage::storage(spec));
        let map = self.values[id].clone();
        let is_shared =
            !writes && self.options.forced.is_none() && self.graph.nodes[id].live.is_none();
        if let Some(copy) = self.copies.find(&map, spec).filter(|_| is_shared) {
            return copy;
        }
        let copy = self.slots.new_scratch_tensor(spec);
        self.note_copy(id);
        self.write(id, &copy, map.clone());
        if is_shared {
            // Copies are readers too, numbered after the nodes.
            let reads: Vec<_> =
                Binding::read_by(&map, map.dtype.bytes(), CHUNK_ALIGNMENT).collect();
            let reader = self.values.len() + self.copies.add(map, spec.clone(), copy.clone());
            reads.into_iter().for_each(|read| self.readers.insert(reader, read));
        }
        copy
    }
}

fn whole_range(view: &View, spec: &Spec) -> Binding {
    let offset = (view.stage.offset * spec.dtype.bytes()) as u64;
    Binding {
        slot: view.slot,
        offset,
        size: spec.storage_bytes().next_multiple_of(4),
        writes: false,
    }
}

/// Writes where a view begins in its range, and its strides, if the kernel takes those.
fn push_place(pushed: &mut [u8], passing: Passing, view: &View, range: Binding) {
    let start = view.stage.offset * view.dtype.bytes() - range.offset as i64;
    let start = if passing.is_by_address { start } else { start / view.dtype.bytes() };
    let words = [start].into_iter().chain(view.stage.axes.iter().map(|axis| axis.stride.linear));
    let places = pushed[passing.pushed_at..].chunks_exact_mut(passing.word_bytes());
    for (to, word) in places.zip(words).take(passing.word_count(view.stage.axes.len())) {
        match passing.is_by_address {
            true => to.copy_from_slice(&word.to_ne_bytes()),
            // A shader's arithmetic wraps in the same way.
            false => to.copy_from_slice(&(word as i32).to_ne_bytes()),
        }
    }
}
