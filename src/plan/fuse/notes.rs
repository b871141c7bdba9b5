//! Which steps a write is for. `explain`, debug labels and timings show that.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::graph::{Expr, Graph, NodeId, Step};

/// An index into a plan's notes.
pub type NoteId = usize;

#[derive(Clone, Debug)]
pub struct Note {
    /// In order. A plain copy of a tensor has none.
    pub steps: Vec<Step>,
    pub kind: NoteKind,
}

#[derive(Clone, Debug)]
pub enum NoteKind {
    Moves {
        bytes: Expr,
    },
    ChecksIndices,
    /// To or from the scratch that a caller's kernel binds in its place.
    CopiesOperand {
        bytes: Expr,
    },
    RunsUserKernel(Option<Arc<str>>),
    RunsRoutine,
}

impl Note {
    /// Adds the steps and the bytes of one move's note to another's, if notes were taken.
    pub fn join(notes: &mut [Self], into: NoteId, from: NoteId) {
        let Ok([own, other]) = notes.get_disjoint_mut([into, from]) else { return };
        own.steps.extend(&other.steps);
        own.steps.sort();
        own.steps.dedup();
        if let (NoteKind::Moves { bytes }, NoteKind::Moves { bytes: more }) =
            (&mut own.kind, &other.kind)
        {
            *bytes = &*bytes + more;
        }
    }

    /// A move's note, as a copy of a kernel's operand.
    pub fn for_kernel(self) -> Self {
        match &self.kind {
            NoteKind::Moves { bytes } => {
                Self { kind: NoteKind::CopiesOperand { bytes: bytes.clone() }, ..self }
            }
            _ => self,
        }
    }

    /// The name of the caller's kernel that it runs.
    pub fn kernel(&self) -> Option<Arc<str>> {
        if let NoteKind::RunsUserKernel(name) = &self.kind { name.clone() } else { None }
    }

    /// For moving `value` on behalf of `user`. It lists the steps that are fused into the value: those back to
    /// the nearest nodes that are stored in memory.
    pub fn of_move(graph: &Graph, is_stored: &[bool], value: NodeId, user: Option<Step>) -> Self {
        let (mut steps, mut pending, mut seen) =
            (Vec::from_iter(user), vec![value], FxHashSet::default());
        while let Some(id) = pending.pop() {
            if !is_stored[id] && seen.insert(id) {
                steps.extend(graph.nodes[id].result_of);
                pending.extend(graph.nodes[id].kind.operands());
            }
        }
        steps.sort();
        steps.dedup();
        let spec = graph.spec(value);
        let count =
            graph.nodes[value].live.as_deref().map_or((spec.len() as i64).into(), Expr::product);
        Self { steps, kind: NoteKind::Moves { bytes: count * spec.dtype.bytes() } }
    }
}
