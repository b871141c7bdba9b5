//! Finds which nodes are needed, and which can be computed right where they end up.

use rustc_hash::FxHashMap;

use super::FuseOptions;
use crate::graph::{Graph, Node, NodeId, NodeKind};
use crate::map::{Map, Slot, View};
use crate::plan::ir::{AccessHistory, Binding, Owner, SlotTable};
use crate::types::Layout;

/// The memory that a node is computed into.
#[derive(Clone, Debug)]
pub struct Destination {
    pub view: View,
    /// The last node that reads or writes what the view held before. Only later nodes may be computed there.
    busy_until: Option<NodeId>,
    /// Whether the node's only user goes on working in the same memory, as a scatter does in its base.
    pub is_reused_by_user: bool,
}

impl Destination {
    fn new(view: View, busy_until: Option<NodeId>, is_reused_by_user: bool) -> Option<Box<Self>> {
        Some(Box::new(Self { view, busy_until, is_reused_by_user }))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// Whether a caller's kernel must take it, or a view of it, where it lies.
    pub forbids_copy: bool,
    /// `None` if nothing needs the node. One that runs for its effect is its own last user.
    pub last_user: Option<NodeId>,
    users: usize,
    pub destination: Option<Box<Destination>>,
}

/// Goes backwards, so that a write's destination passes on to the value written, and from a scatter or
/// `concat` to its operands.
pub fn find(graph: &Graph, slots: &mut SlotTable, options: FuseOptions) -> Vec<Usage> {
    let (mut usage, fuses) = (count_users(graph), options.fuses);
    let busy_until = last_touches(graph, &usage, slots);
    let assembled = find_assembled(graph, &usage, options);

    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if let NodeKind::Store { value, to } = &node.kind {
            // Later ops read a value from its destination, and a scatter works there, so that must not be slow
            // staging memory.
            let is_fast = !slots.is_staging(to.slot);
            let is_free = is_computed(&graph.nodes[*value].kind) && !options.is_forced(*value);
            // In the widest graph, a value may have outgrown its destination.
            let fits = node.spec.shape == graph.spec(*value).shape;
            if is_fast && is_free && fits && busy_until[id] < Some(*value) {
                usage[*value].destination = Destination::new(to.clone(), busy_until[id], false);
            }
        }
        let is_spent = usage[id].last_user.is_none_or(|user| user == id);
        if is_spent || node.spec.is_empty() {
            continue;
        }
        let stays_a_view = usage[id].forbids_copy
            && matches!(node.kind, NodeKind::Rearrange { .. } | NodeKind::Bitcast { .. });
        let needs_memory = node.kind.is_assembled()
            || (options.is_forced(id) && !matches!(node.kind, NodeKind::WriteTexels { .. }))
            || matches!(node.kind, NodeKind::Upload { .. } | NodeKind::Repack { .. })
            || (!fuses && !stays_a_view && node.result_of.is_some() && is_computed(&node.kind));
        if usage[id].destination.is_none() && needs_memory {
            let view = slots.new_scratch_for(Owner::Destination(id), &node.spec);
            usage[id].destination = Destination::new(view, None, false);
        }
        let passed_on = usage[id].destination.as_ref().filter(|_| fuses && assembled[id]);
        let Some(destination) = passed_on.cloned() else { continue };
        for (operand, view) in operands_in_place(graph, id, &destination.view) {
            let is_free = destination.busy_until < Some(operand) && !options.is_forced(operand);
            if is_free && assembled[operand] && usage[operand].users == 1 {
                usage[operand].destination = Destination::new(view, destination.busy_until, true);
            }
        }
    }
    usage
}

fn is_computed(kind: &NodeKind) -> bool {
    // Texels make scratch of their own.
    !matches!(kind, NodeKind::Input(_) | NodeKind::WriteTexels { .. })
}

fn count_users(graph: &Graph) -> Vec<Usage> {
    let mut usage = vec![Usage::default(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if node.kind.must_run(|result| usage[result].last_user.is_some()) {
            usage[id].last_user.get_or_insert(id);
        }
        if usage[id].last_user.is_some() {
            for operand in node.kind.operands() {
                usage[operand].last_user.get_or_insert(id);
                usage[operand].users += 1;
            }
            // A kernel that fills a result does not use it.
            if let NodeKind::Call(dispatch) = &node.kind {
                dispatch
                    .bindings
                    .iter()
                    .filter(|own| own.writes)
                    .for_each(|own| usage[own.id].users -= 1);
                for (own, passing) in dispatch.bindings.iter().zip(dispatch.passings.iter()) {
                    usage[own.id].forbids_copy |= passing.forbids_copy;
                }
            } else if let NodeKind::Rearrange { x, .. } | NodeKind::Bitcast { x } = node.kind {
                usage[x].forbids_copy |= usage[id].forbids_copy;
            }
        }
    }
    usage
}

/// For each write, the last earlier node that may read or write the same memory.
fn last_touches(graph: &Graph, usage: &[Usage], slots: &SlotTable) -> Vec<Option<NodeId>> {
    let mut touches: FxHashMap<Slot, AccessHistory> = FxHashMap::default();
    let last_touch = |(id, node): (NodeId, &Node)| {
        let view = match &node.kind {
            _ if node.spec.is_empty() => return None,
            NodeKind::Input(view) if usage[id].last_user.is_some() => view,
            NodeKind::Store { to, .. } => to,
            _ => return None,
        };
        if slots.writers(view.slot) == 0 {
            return None;
        }
        let range = Binding::of_view(view, super::CHUNK_ALIGNMENT).for_writing();
        let earlier = touches.entry(view.slot).or_default();
        let last = earlier.earliest(&range).checked_sub(1);
        earlier.add(&range, id);
        last
    };
    graph.nodes.iter().enumerate().map(last_touch).collect()
}

/// Marks the nodes that no map describes, and reshapes that are the only user of one.
fn find_assembled(graph: &Graph, usage: &[Usage], options: FuseOptions) -> Vec<bool> {
    let mut assembled = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        assembled.push(match node.kind {
            // Whether a destination can be reshaped may depend on the lengths.
            NodeKind::Rearrange { .. } if node.varies && options.forced.is_some() => false,
            NodeKind::Rearrange { x, stage: None } => assembled[x] && usage[x].users == 1,
            NodeKind::Uninitialised => true,
            _ => node.kind.is_assembled(),
        });
    }
    assembled
}

/// The operands that a node would only copy into `view`, and the part of it that each would fill.
fn operands_in_place(graph: &Graph, id: NodeId, view: &View) -> Vec<(NodeId, View)> {
    match graph.nodes[id].kind {
        NodeKind::Scatter { base, .. } | NodeKind::Assemble { base: Some(base), .. } => {
            vec![(base, view.clone())]
        }
        NodeKind::Assemble { base: None, ref parts } => parts
            .iter()
            .map(|(part, at)| (*part, view.stepped_window(at, &graph.spec(*part).shape)))
            .collect(),
        NodeKind::Rearrange { x, .. }
            if graph.spec(id).layout == Layout::Dense && !view.is_whole_packed =>
        {
            let reshaped = Map::read(view).as_view(&graph.spec(x).shape);
            reshaped.map(|view| (x, view)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}
