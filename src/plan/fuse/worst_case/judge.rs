//! Decides, op by op, which values are not certain to fuse.

use rustc_hash::FxHashMap;

use super::certain::{Certain, Converted, Regularity, Sampled};
use crate::graph::{Graph, Node, NodeId, NodeKind};
use crate::map::{BorderMode, Formula, IndexedAxis, Slot, Stage, View};
use crate::plan::fuse::Legality;
use crate::plan::fuse::destinations::Usage;
use crate::plan::fuse::walk::MAX_FORCED_STAGES;
use crate::plan::ir::Binding;
use crate::types::{Layout, MAX_ALIGNMENT, Reduce};

pub struct Judge<'a> {
    pub graph: &'a Graph,
    pub usage: &'a [Usage],
    pub legality: &'a dyn Legality,
    /// At first, what each map is in the widest graph. For a fixed value, that is what it always is.
    pub values: Vec<Certain>,
    pub forced: &'a mut [bool],
}

impl Judge<'_> {
    pub fn force_uncertain(&mut self) {
        let (graph, usage) = (self.graph, self.usage);
        let destination = |id: NodeId| usage[id].destination.as_ref().map(|own| &own.view);
        let mut writes = FxHashMap::<Slot, Vec<_>>::default();
        for id in 0..graph.nodes.len() {
            let tensors = graph.destinations(id).chain(destination(id));
            for view in
                tensors.filter(|view| matches!(view.slot, Slot::Tensor(_)) && view.stage.size() > 0)
            {
                writes
                    .entry(view.slot)
                    .or_default()
                    .push((id, Binding::of_view(view, MAX_ALIGNMENT as i64)));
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
            self.forced[id] |= value.regularity > Regularity::Window
                && !goes_in_slabs
                && value.reads.iter().any(is_overwritten);
            self.forced[id] |=
                value.converted.is_some() && value.sampled().is_none() && destination(id).is_none();
            if destination(id).is_some() {
                // A short value fills only the leading part of its destination.
                value = Certain { regularity: Regularity::Window, ..self.values[id].clone() };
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
                .all(|read| !read.overlaps(&Binding::of_view(to, MAX_ALIGNMENT as i64)))
    }

    fn force(&mut self, id: NodeId) {
        let spec = self.graph.spec(id);
        let regularity =
            if spec.layout == Layout::Dense { Regularity::Contiguous } else { Regularity::Window };
        let exceeds_binding = !self.legality.fits_binding(spec.storage_bytes());
        self.forced[id] = true;
        self.values[id] =
            Certain { regularity, max_stages: 1, exceeds_binding, ..Certain::default() };
    }

    /// Forces an operand that varies, unless it always has the regularity that its user needs.
    fn require(&mut self, id: NodeId, regularity: Regularity) {
        let node = &self.graph.nodes[id];
        let is_packed = regularity == Regularity::Contiguous && node.spec.layout != Layout::Dense;
        if node.varies
            && !node.spec.is_empty()
            && (self.values[id].regularity > regularity || is_packed)
        {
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
                    if self.values[operand].regularity > Regularity::Window {
                        self.force(operand);
                    }
                }
            }
            NodeKind::Resize { x, boxes, ref resize, .. } if *varies => {
                boxes.into_iter().for_each(|boxes| self.require(boxes, Regularity::Contiguous));
                let of = &self.values[x];
                let is_texels =
                    of.sampled().is_some_and(|own| !(own.is_resized || own.is_converted));
                let is_stored = of.regularity <= Regularity::Window && !of.exceeds_binding;
                let is_strided = of.regularity <= Regularity::Strided
                    && self.graph.spec(x).layout == Layout::Dense;
                if !(of.regularity == Regularity::Contiguous
                    || (is_texels || is_stored) && (is_strided || !resize.widens()))
                {
                    self.force(x);
                }
            }
            NodeKind::WriteTexels { x, .. } if self.values[x].exceeds_binding => {
                self.require(x, Regularity::Contiguous)
            }
            NodeKind::WriteTexels { x, .. } if !self.permutes_one_stage(x) => {
                self.require(x, Regularity::Strided)
            }
            NodeKind::Gather { indices, .. } | NodeKind::Check { indices, .. } => {
                self.require(indices, Regularity::Window)
            }
            NodeKind::Scatter { indices, updates, reduction, .. } => {
                self.require(indices, Regularity::Window);
                // A scalar is the same view at every length.
                let is_scalar = matches!(self.graph.nodes[updates].kind, NodeKind::Rearrange { x, stage: Some(_) } if self.graph.spec(x).rank() == 0);
                if reduction.reduce != Reduce::Replace && !is_scalar
                    || self.values[updates].sampled().is_some()
                {
                    self.require(updates, Regularity::Window);
                }
            }
            // A run that would copy an operand against its options is refused.
            NodeKind::Call(ref call) => {
                let operands = call.bindings.iter().zip(call.passings.iter());
                for (own, passing) in operands.filter(|own| !own.1.forbids_copy) {
                    let Certain { is_view, exceeds_binding, .. } = self.values[own.id];
                    let regularity = match passing.is_strided {
                        true if is_view && (passing.is_by_address || !exceeds_binding) => {
                            Regularity::Strided
                        }
                        true => Regularity::Window,
                        false => Regularity::Contiguous,
                    };
                    self.require(own.id, regularity);
                }
            }
            NodeKind::Bitcast { .. } | NodeKind::ImageCopy(_) => {
                kind.operands().for_each(|operand| self.require(operand, Regularity::Contiguous));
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
        let (sampled, regularity, max_stages) = match kind {
            _ if operands().any(|own| own.exceeds_binding) => (None, Regularity::Window, 1),
            NodeKind::ReadTexels { .. } => (Some(Sampled::default()), Regularity::Strided, 1),
            NodeKind::Resize { .. } => {
                (Some(Sampled { is_resized: true, ..Sampled::default() }), Regularity::Strided, 1)
            }
            _ => (
                x.sampled().map(|own| Sampled { is_converted: true, ..own }),
                x.regularity,
                x.max_stages,
            ),
        };
        let Some(sampled) = sampled else {
            return Certain {
                regularity: Regularity::Window,
                max_stages: 1,
                converted: Some(Converted::Alone),
                ..Certain::default()
            };
        };
        let reads = operands().flat_map(|own| own.reads.clone()).collect();
        Certain {
            regularity,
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
            _ => {
                return Certain {
                    regularity: Regularity::Window,
                    max_stages: 1,
                    ..Certain::default()
                };
            }
        };
        let is_huge = !self.legality.fits_binding(node.spec.len() as u64);
        let adds_stage = |of: &Certain| {
            (stage.is_some() || indices.is_some()) && of.regularity == Regularity::Mapped
        };
        let is_pad = node.possible_border == Some(BorderMode::Constant);
        let (of, fills) = (&self.values[x], is_pad || stage.is_some_and(Stage::is_padded));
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
        let regularity = match (&node.kind, node.shortened_axis) {
            (_, Some(axis)) if node.spec.shape[..axis.into()].iter().all(|&length| length == 1) => {
                Regularity::Contiguous
            }
            (_, Some(_)) => Regularity::Window,
            (NodeKind::Cast { .. }, _) => Regularity::Strided,
            _ if is_first_border => Regularity::Strided,
            _ if stage.is_some_and(keeps_axes) => Regularity::Strided,
            _ if stage.is_none()
                && indices.is_none()
                && value.regularity == Regularity::Contiguous =>
            {
                Regularity::Contiguous
            }
            _ => Regularity::Mapped,
        };
        let is_view = (value.regularity <= Regularity::Window || value.is_view)
            && value.converted.is_none()
            && !is_pad
            && (node.shortened_axis.is_some() || stage.is_some_and(keeps_axes));
        Certain { regularity: regularity.max(value.regularity), is_view, ..value }
    }
}
