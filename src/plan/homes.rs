//! Finds which nodes are needed, and which can be computed right where they end up.

use rustc_hash::FxHashMap;

use super::emitter::Emitter;
use super::history::History;
use super::{Graph, Id, Kind};
use crate::Layout;
use crate::map::{Map, Region, Slot};

/// The memory that a node is computed into.
#[derive(Clone, Debug)]
pub struct Home {
    pub region: Region,
    /// The last node that needs the region's old contents, or writes them.
    busy_until: Option<Id>,
    /// Whether the node's only user takes the region over, contents and all.
    pub inherited: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// `None` if nothing needs the node's value.
    pub last_user: Option<Id>,
    users: usize,
    pub home: Option<Box<Home>>,
}

pub fn find(graph: &Graph, emitter: &mut Emitter, fuses: bool) -> Vec<Usage> {
    let mut usage = count_users(graph);
    let busy_until = last_touches(graph, &usage, emitter);
    let assembled = find_assembled(graph, &usage);

    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if let Kind::Write { value, to } = &node.kind {
            // Later ops would read a value from its home, and a scatter would work there.
            let is_fast = !emitter.is_staging(to.slot);
            if is_fast && is_computed(&graph.nodes[*value].kind) && busy_until[id] < Some(*value) {
                usage[*value].home = Some(Box::new(Home {
                    region: to.clone(),
                    busy_until: busy_until[id],
                    inherited: false,
                }));
            }
        }
        if usage[id].last_user.is_none() || node.spec.is_empty() {
            continue;
        }
        let needs_memory = node.kind.is_assembled()
            || matches!(node.kind, Kind::Upload { .. })
            || (!fuses && node.result_of.is_some() && is_computed(&node.kind));
        if usage[id].home.is_none() && needs_memory {
            let region = emitter.scratch_tensor(&node.spec);
            usage[id].home = Some(Box::new(Home { region, busy_until: None, inherited: false }));
        }
        let Some(home) = usage[id].home.as_ref().filter(|_| fuses && assembled[id]).cloned() else {
            continue;
        };
        for (heir, region) in heirs(graph, id, &home.region) {
            if assembled[heir] && usage[heir].users == 1 && home.busy_until < Some(heir) {
                usage[heir].home =
                    Some(Box::new(Home { region, busy_until: home.busy_until, inherited: true }));
            }
        }
    }
    usage
}

fn is_computed(kind: &Kind) -> bool {
    !matches!(kind, Kind::Input(_) | Kind::Blank)
}

fn count_users(graph: &Graph) -> Vec<Usage> {
    let mut usage = vec![Usage::default(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if node.kind.has_effect() || usage[id].last_user.is_some() {
            for operand in node.kind.operands() {
                usage[operand].last_user.get_or_insert(id);
                usage[operand].users += 1;
            }
        }
    }
    usage
}

/// For each write, the last earlier node that may read or write the same memory.
fn last_touches(graph: &Graph, usage: &[Usage], emitter: &Emitter) -> Vec<Option<Id>> {
    let mut touches: FxHashMap<Slot, History> = FxHashMap::default();
    let last_touch = |(id, node): (Id, &super::graph::Node)| {
        let region = match &node.kind {
            _ if node.spec.is_empty() => return None,
            Kind::Input(region) if usage[id].last_user.is_some() => region,
            Kind::Write { to, .. } => to,
            _ => return None,
        };
        if emitter.writes_to(region.slot) == 0 {
            return None;
        }
        let (range, earlier) = (
            emitter.room.unaligned().bind_region(region).for_writing(),
            touches.entry(region.slot).or_default(),
        );
        let last = earlier.earliest(&range).checked_sub(1);
        earlier.add(&range, id);
        last
    };
    graph.nodes.iter().enumerate().map(last_touch).collect()
}

/// Nodes that must exist in memory, and reshapes of those.
fn find_assembled(graph: &Graph, usage: &[Usage]) -> Vec<bool> {
    let mut assembled = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        assembled.push(match node.kind {
            Kind::Move { x, stage: None } => assembled[x] && usage[x].users == 1,
            _ => node.kind.is_assembled(),
        });
    }
    assembled
}

/// The operands that a node would only copy into `region`, and the part of it that each would fill.
fn heirs(graph: &Graph, id: Id, region: &Region) -> Vec<(Id, Region)> {
    match graph.nodes[id].kind {
        Kind::Scatter { base, .. } | Kind::Assemble { base: Some(base), .. } => {
            vec![(base, region.clone())]
        }
        Kind::Assemble { base: None, ref parts } => parts
            .iter()
            .map(|(part, start)| (*part, region.window(start, &graph.spec(*part).shape)))
            .collect(),
        Kind::Move { x, .. } if graph.spec(id).layout == Layout::Dense && !region.owns_texels => {
            let reshaped = Map::read(region).as_region(&graph.spec(x).shape);
            reshaped.map(|region| (x, region)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}
