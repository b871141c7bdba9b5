//! Finds the values that may need scratch at some lengths, from the widest graph.
//!
//! What fuses at one length may not at another: all of a tensor is contiguous, but not its first columns. So a
//! value that varies is *forced* into scratch wherever fusing it is not certain at every length. With those
//! forced, fusion takes the same decisions at all lengths, and each slot is largest in the widest graph.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::destinations::{self, Usage};
use super::walk::{MAX_FORCED_STAGES, walk};
use super::{CHUNK_ALIGNMENT, FuseOptions, Legality, Writes, delay_updates};
use crate::graph::{Graph, Node, NodeId, NodeKind};
use crate::map::{BorderMode, Formula, IndexedAxis, Map, Slot, Stage, View};
use crate::plan::ir::{Binding, Owner, SlotTable, TensorSlot};
use crate::types::{Layout, Reduce};

/// Forcing a value rarely makes another need scratch, so this many rounds are plenty.
const MAX_ROUNDS: usize = 4;

pub struct WorstCase<'a> {
    /// For [`FuseOptions::forced`].
    pub forced: Vec<bool>,
    pub writes: Writes,
    pub slots: SlotTable<'a>,
    /// The nodes during which each node's own scratch may be in use.
    pub lifetimes: Vec<RangeInclusive<NodeId>>,
}

pub fn find<'a>(
    widest: &Graph,
    tensors: &'a [TensorSlot],
    legality: &dyn Legality,
    fuses: bool,
) -> WorstCase<'a> {
    let reordered = delay_updates::delay_updates(widest);
    let graph = reordered.as_ref().unwrap_or(widest);
    let is_result = |node: &Node| matches!(node.kind, NodeKind::Uninitialised);
    let (mut forced, mut round): (Vec<_>, _) = (graph.nodes.iter().map(is_result).collect(), 1);
    loop {
        let mut slots = SlotTable::new(graph, tensors);
        let options = FuseOptions { fuses, takes_notes: false, forced: Some(&forced) };
        let usage = destinations::find(graph, &mut slots, options);
        let mut seen = vec![Certain::default(); graph.nodes.len()];
        let observe = |id: NodeId, map: &Map| seen[id] = Certain::of(map, legality);
        let writes = walk(graph, usage.clone(), &mut slots, legality, options, observe);

        let mut next = forced.clone();
        for &(_, Owner::Destination(id) | Owner::Spill(id)) in &slots.owners {
            next[id] = true;
        }
        Judge { graph, usage: &usage, legality, values: seen, forced: &mut next }.force_uncertain();
        if next == forced || round == MAX_ROUNDS {
            let lifetimes = lifetimes(graph, &usage, &forced);
            return WorstCase { forced, writes, slots, lifetimes };
        }
        (forced, round) = (next, round + 1);
    }
}

/// From the simplest to the least known.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    #[default]
    Contiguous,
    /// A view, whose elements at any length are among those of the widest graph.
    Window,
    /// One stage with an axis for each of the value's, so that the stage of a further op merges into it.
    Strided,
    Mapped,
}

/// What holds for a value at every length.
#[derive(Clone, Default)]
struct Certain {
    form: Form,
    max_stages: usize,
    /// Ranges that cover all that it reads.
    reads: Vec<Binding>,
    exceeds_binding: bool,
    /// Set if it only slices, reverses or permutes the axes of a window, and so is a view too.
    is_view: bool,
    /// Set if it ends in a conversion.
    converted: Option<Converted>,
}

/// Where a conversion is certain to stay fused, whatever the lengths of the ops that follow it.
#[derive(Clone, Copy, PartialEq)]
enum Converted {
    Alone,
    BeforeGather,
    BeforeOneOp,
    Sampled(Sampled),
}

/// What has been fused with a sampler whose operands fit their bindings. Any moves can follow, but for a gather.
#[derive(Clone, Copy, Default, PartialEq)]
struct Sampled {
    is_resized: bool,
    is_converted: bool,
    /// Whether a move may have given it a border. Once it is converted, it can then take no other.
    may_fill: bool,
}

impl Converted {
    fn of(map: &Map, exceeds_binding: bool) -> Option<Self> {
        let (conversion, operands) = (map.conversion.as_ref()?, map.operands());
        if let Some(sampler) = conversion.sampler.as_ref().filter(|_| !exceeds_binding) {
            let is_converted = conversion.formula != Formula::CAST || map.dtype != sampler.dtype;
            let may_fill = conversion.fills_first || map.can_fill();
            return Some(Self::Sampled(Sampled {
                is_resized: sampler.resampling.is_some(),
                is_converted,
                may_fill,
            }));
        }
        let is_simple = !conversion.formula.reduces()
            && map.stages.len() == 1
            && operands.iter().all(|(own, _)| own.stages.len() <= 2);
        let is_in_order =
            || operands.iter().flat_map(|(own, _)| &own.stages).all(Stage::is_in_storage_order);
        Some(match (is_simple, exceeds_binding) {
            (true, false) => Self::BeforeOneOp,
            (true, true) if map.last().is_contiguous() && is_in_order() => Self::BeforeGather,
            _ => Self::Alone,
        })
    }
}

impl Certain {
    fn sampled(&self) -> Option<Sampled> {
        if let Some(Converted::Sampled(own)) = self.converted { Some(own) } else { None }
    }

    fn of(map: &Map, legality: &dyn Legality) -> Self {
        let form = match &map.stages[..] {
            [] => return Self::default(),
            _ if map.conversion.is_some() => Form::Mapped,
            [only] if map.cast_from.is_none() && only.is_contiguous() => Form::Contiguous,
            [only] if map.cast_from.is_none() && only.is_plain() => Form::Window,
            _ => Form::Mapped,
        };
        let reads: Vec<_> = Binding::read_by(map, map.dtype.bytes(), CHUNK_ALIGNMENT).collect();
        let exceeds_binding = reads.iter().any(|read| !legality.fits_binding(read.size));
        let converted = Converted::of(map, exceeds_binding);
        Self {
            form,
            max_stages: map.stages.len(),
            reads,
            exceeds_binding,
            is_view: false,
            converted,
        }
    }
}

struct Judge<'a> {
    graph: &'a Graph,
    usage: &'a [Usage],
    legality: &'a dyn Legality,
    /// At first, what each map is in the widest graph. For a fixed value, that is what it always is.
    values: Vec<Certain>,
    forced: &'a mut [bool],
}

impl Judge<'_> {
    fn force_uncertain(&mut self) {
        let (graph, usage) = (self.graph, self.usage);
        let destination = |id: NodeId| usage[id].destination.as_ref().map(|own| &own.view);
        let mut writes = FxHashMap::<Slot, Vec<_>>::default();
        for id in 0..graph.nodes.len() {
            let tensors = graph.destinations(id).chain(destination(id));
            for view in
                tensors.filter(|view| matches!(view.slot, Slot::Tensor(_)) && view.stage.size() > 0)
            {
                writes.entry(view.slot).or_default().push((id, Binding::of_view(view, 256)));
            }
        }

        for (id, node) in graph.nodes.iter().enumerate() {
            if usage[id].last_user.is_none() || node.spec.is_empty() {
                continue;
            }
            self.force_operands(node);
            if !node.varies || node.kind.has_effect() {
                continue;
            }
            let mut value = self.derive(id);
            // Only for a window does the widest graph show whether a write overlaps what it reads.
            let until =
                if destination(id).is_some() { id } else { usage[id].last_user.unwrap_or(id) };
            let is_overwritten = |read: &Binding| {
                let all = writes.get(&read.slot).map_or(&[][..], Vec::as_slice);
                let later = all[all.partition_point(|(at, _)| *at < id)..].iter();
                later.take_while(|(at, _)| *at <= until).any(|(_, written)| written.overlaps(read))
            };
            let goes_in_slabs = destination(id).is_some_and(|to| self.reorders(id, to));
            self.forced[id] |= value.form > Form::Window
                && !goes_in_slabs
                && value.reads.iter().any(is_overwritten);
            self.forced[id] |=
                value.converted.is_some() && value.sampled().is_none() && destination(id).is_none();
            if destination(id).is_some() {
                // A short value fills only the leading part of its destination.
                value = Certain { form: Form::Window, ..self.values[id].clone() };
            }
            self.values[id] = value;
            if self.forced[id] {
                self.force(id);
            }
        }
    }

    /// Whether a node gathers along one axis of a tensor, or of its leading part, and `to` is that same tensor.
    fn reorders(&self, id: NodeId, to: &View) -> bool {
        let nodes = &self.graph.nodes;
        let NodeKind::Gather { mut x, indices, ref indexing } = nodes[id].kind else {
            return false;
        };
        while let (&NodeKind::Rearrange { x: whole, .. }, Some(_), false) =
            (&nodes[x].kind, nodes[x].shortened_axis, self.forced[x])
        {
            x = whole;
        }
        let stays =
            |(at, axis): (usize, &IndexedAxis)| axis.data.unwrap_or(indexing.targets[0].0) == at;
        matches!(&nodes[x].kind, NodeKind::Input(view) if view == to && view.stage.is_strided() && !view.is_whole_packed)
            && !(self.forced[x] || indexing.is_start)
            && indexing.targets.len() == 1
            && indexing.axes.iter().enumerate().all(stays)
            && self.values[indices]
                .reads
                .iter()
                .all(|read| !read.overlaps(&Binding::of_view(to, 256)))
    }

    fn force(&mut self, id: NodeId) {
        let spec = self.graph.spec(id);
        let form = if spec.layout == Layout::Dense { Form::Contiguous } else { Form::Window };
        let exceeds_binding = !self.legality.fits_binding(spec.storage_bytes());
        self.forced[id] = true;
        self.values[id] = Certain { form, max_stages: 1, exceeds_binding, ..Certain::default() };
    }

    /// Forces an operand that varies, unless it always has the form that its user needs.
    fn require(&mut self, id: NodeId, form: Form) {
        let node = &self.graph.nodes[id];
        let is_packed = form == Form::Contiguous && node.spec.layout != Layout::Dense;
        if node.varies && !node.spec.is_empty() && (self.values[id].form > form || is_packed) {
            self.force(id);
        }
    }

    fn force_operands(&mut self, Node { kind, varies, .. }: &Node) {
        match *kind {
            // How a fixed operand is spread varies too.
            NodeKind::Convert { .. } | NodeKind::Mask(_) if *varies => {
                let is_open =
                    |x: NodeId| self.values[x].sampled().is_some_and(|own| !own.is_converted);
                let fuses = matches!(*kind, NodeKind::Convert { x, formula: formula @ Formula::Elementwise { .. }, .. }
                    if is_open(x) && formula.is_in_f32());
                for operand in kind.operands().skip(fuses.into()) {
                    if self.values[operand].form > Form::Window {
                        self.force(operand);
                    }
                }
            }
            NodeKind::Resize { x, boxes, ref resize, .. } if *varies => {
                boxes.into_iter().for_each(|boxes| self.require(boxes, Form::Contiguous));
                let of = &self.values[x];
                let is_texels =
                    of.sampled().is_some_and(|own| !(own.is_resized || own.is_converted));
                let is_stored = of.form <= Form::Window && !of.exceeds_binding;
                let is_strided =
                    of.form <= Form::Strided && self.graph.spec(x).layout == Layout::Dense;
                if !(of.form == Form::Contiguous
                    || (is_texels || is_stored) && (is_strided || !resize.widens()))
                {
                    self.force(x);
                }
            }
            NodeKind::WriteTexels { x, .. } if self.values[x].exceeds_binding => {
                self.require(x, Form::Contiguous)
            }
            NodeKind::WriteTexels { x, .. } if !self.permutes_one_stage(x) => {
                self.require(x, Form::Strided)
            }
            NodeKind::Gather { indices, .. } | NodeKind::Check { indices, .. } => {
                self.require(indices, Form::Window)
            }
            NodeKind::Scatter { indices, updates, reduction, .. } => {
                self.require(indices, Form::Window);
                // A scalar is the same view at every length.
                let is_scalar = matches!(self.graph.nodes[updates].kind, NodeKind::Rearrange { x, stage: Some(_) } if self.graph.spec(x).rank() == 0);
                if reduction.reduce != Reduce::Replace && !is_scalar
                    || self.values[updates].sampled().is_some()
                {
                    self.require(updates, Form::Window);
                }
            }
            // A run that would copy an operand against its options is refused.
            NodeKind::Call(ref call) => {
                let operands = call.bindings.iter().zip(call.passings.iter());
                for (own, passing) in operands.filter(|own| !own.1.forbids_copy) {
                    let Certain { is_view, exceeds_binding, .. } = self.values[own.id];
                    let form = match passing.is_strided {
                        true if is_view && (passing.is_by_address || !exceeds_binding) => {
                            Form::Strided
                        }
                        true => Form::Window,
                        false => Form::Contiguous,
                    };
                    self.require(own.id, form);
                }
            }
            NodeKind::Bitcast { .. } | NodeKind::ImageCopy(_) => {
                kind.operands().for_each(|operand| self.require(operand, Form::Contiguous));
            }
            _ => {}
        }
    }

    /// Whether a node takes all of an op's result whose one stage has the axes of its shape, or parts of them, as a
    /// pixel shuffle does. The two stages then always merge.
    fn permutes_one_stage(&self, id: NodeId) -> bool {
        let NodeKind::Rearrange { x, .. } = self.graph.nodes[id].kind else { return false };
        matches!(&self.graph.nodes[x].kind, NodeKind::Rearrange { stage: Some(own), .. } if own.is_plain())
            && self.values[x].max_stages == 1
            && self.graph.spec(x).len() == self.graph.spec(id).len()
    }

    /// What holds for a node that varies, and whose map ends in a conversion.
    fn converted(&self, kind: &NodeKind) -> Certain {
        let operands = || kind.operands().map(|operand| &self.values[operand]);
        let x = operands().next().cloned().unwrap_or_default();
        let (sampled, form, max_stages) = match kind {
            _ if operands().any(|own| own.exceeds_binding) => (None, Form::Window, 1),
            NodeKind::ReadTexels { .. } => (Some(Sampled::default()), Form::Strided, 1),
            NodeKind::Resize { .. } => {
                (Some(Sampled { is_resized: true, ..Sampled::default() }), Form::Strided, 1)
            }
            _ => {
                (x.sampled().map(|own| Sampled { is_converted: true, ..own }), x.form, x.max_stages)
            }
        };
        let Some(sampled) = sampled else {
            return Certain {
                form: Form::Window,
                max_stages: 1,
                converted: Some(Converted::Alone),
                ..Certain::default()
            };
        };
        let reads = operands().flat_map(|own| own.reads.clone()).collect();
        Certain {
            form,
            max_stages,
            reads,
            exceeds_binding: false,
            is_view: false,
            converted: Some(Converted::Sampled(sampled)),
        }
    }

    /// What holds for a node that varies, if it is not stored.
    fn derive(&mut self, id: NodeId) -> Certain {
        let node = &self.graph.nodes[id];
        let (x, stage, indices) = match node.kind {
            NodeKind::Rearrange { x, ref stage } => (x, stage.as_ref(), None),
            NodeKind::Gather { x, indices, .. } => (x, None, Some(indices)),
            NodeKind::Cast { x } | NodeKind::Bitcast { x } => (x, None, None),
            NodeKind::Convert { .. }
            | NodeKind::Mask(_)
            | NodeKind::Resize { .. }
            | NodeKind::ReadTexels { .. } => {
                return self.converted(&node.kind);
            }
            _ => return Certain { form: Form::Window, max_stages: 1, ..Certain::default() },
        };
        let is_huge = !self.legality.fits_binding(node.spec.len() as u64);
        let adds_stage =
            |of: &Certain| (stage.is_some() || indices.is_some()) && of.form == Form::Mapped;
        let is_pad = node.possible_border == Some(BorderMode::Constant);
        let (of, fills) = (&self.values[x], is_pad || stage.is_some_and(Stage::is_masked));
        let is_uncertain = match of.converted {
            None => {
                adds_stage(of)
                    && (of.max_stages == MAX_FORCED_STAGES || of.exceeds_binding || is_huge)
            }
            Some(Converted::BeforeOneOp) => is_huge,
            Some(Converted::BeforeGather) => indices.is_none(),
            Some(Converted::Alone) => true,
            Some(Converted::Sampled(own)) => {
                (own.is_converted && own.may_fill && fills)
                    || (indices.is_some() || is_huge)
                    || (adds_stage(of) && of.max_stages == MAX_FORCED_STAGES)
            }
        };
        if is_uncertain {
            self.force(x);
        }
        let mut value = self.values[x].clone();
        value.max_stages += usize::from(adds_stage(&value));
        let is_first_border = fills && value.sampled().is_some_and(|own| !own.may_fill);
        if let Some(Converted::Sampled(own)) = &mut value.converted {
            own.may_fill |= fills;
            own.is_converted |= matches!(node.kind, NodeKind::Cast { .. });
        }
        value.reads.extend(indices.iter().flat_map(|&indices| &self.values[indices].reads));
        let keeps_axes = |stage: &Stage| {
            stage.is_plain()
                && node.possible_border != Some(BorderMode::Wrap)
                && stage.axes.len() == node.spec.rank()
        };
        let form = match (&node.kind, node.shortened_axis) {
            (_, Some(axis)) if node.spec.shape[..axis.into()].iter().all(|&length| length == 1) => {
                Form::Contiguous
            }
            (_, Some(_)) => Form::Window,
            (NodeKind::Cast { .. }, _) => Form::Strided,
            _ if is_first_border => Form::Strided,
            _ if stage.is_some_and(keeps_axes) => Form::Strided,
            _ if stage.is_none() && indices.is_none() && value.form == Form::Contiguous => {
                Form::Contiguous
            }
            _ => Form::Mapped,
        };
        let is_view = (value.form <= Form::Window || value.is_view)
            && value.converted.is_none()
            && !is_pad
            && (node.shortened_axis.is_some() || stage.is_some_and(keeps_axes));
        Certain { form: form.max(value.form), is_view, ..value }
    }
}

/// A slot is in use from the first operand that is computed into it, until the last use of any map of it.
fn lifetimes(graph: &Graph, usage: &[Usage], forced: &[bool]) -> Vec<RangeInclusive<NodeId>> {
    let (mut from, mut until): (Vec<_>, Vec<_>) = (0..graph.nodes.len()).map(|id| (id, id)).unzip();
    for (id, node) in graph.nodes.iter().enumerate() {
        let is_in_place = |&operand: &NodeId| {
            usage[operand].destination.as_ref().is_some_and(|own| own.is_reused_by_user)
        };
        from[id] = node
            .kind
            .operands()
            .filter(is_in_place)
            .map(|operand| from[operand])
            .fold(id, NodeId::min);
    }
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let last = if forced[id] || node.kind.is_assembled() { id } else { until[id] };
        node.kind.operands().for_each(|operand| until[operand] = until[operand].max(last));
    }
    from.into_iter().zip(until).map(|(from, until)| from..=until).collect()
}
