//! Finds the values that may need scratch at some lengths, from the widest graph.
//!
//! What fuses at one length may not at another: all of a tensor is contiguous, but not its first columns. So a
//! value that varies is *forced* into scratch wherever fusing it is not certain at every length. With those
//! forced, fusion takes the same decisions at all lengths, and each slot is largest in the widest graph.

mod certain;
mod judge;

use std::ops::RangeInclusive;

use super::destinations::{self, Usage};
use super::walk::walk;
use super::{FuseOptions, Legality, Writes, delay_updates};
use crate::graph::{Graph, Node, NodeId, NodeKind};
use crate::map::Map;
use crate::plan::ir::{Owner, SlotTable, TensorSlot};
use certain::Certain;
use judge::Judge;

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
    let mut forced = Vec::from_iter(graph.nodes.iter().map(is_result));
    // Each round forces more, and rarely does that make another value need scratch.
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
        if next == forced {
            let lifetimes = lifetimes(graph, &usage, &forced);
            return WorstCase { forced, writes, slots, lifetimes };
        }
        forced = next;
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
