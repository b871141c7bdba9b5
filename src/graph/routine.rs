//! Work of our own that no map describes. Like a caller's kernel, a routine takes whole dense operands.

use std::sync::Arc;

use super::{Builder, Callee, Expr, KernelCall, KernelOperand, NodeId, NodeKind, Passing};
use crate::map::{BorderMode, IndexRule};
use crate::types::{DType, DispatchLimits, Fault, Result, Spec};

/// Its operands come first among a call's bindings, and then its results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    LoadLengths(LengthLoad),
    ListPositions(Box<Positions>),
    ResolveIndices(Box<Resolution>),
}

/// Reads lengths from a tensor, and works out all that follows from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LengthLoad {
    /// Counted from 1.
    pub number: usize,
    /// The number of its first length among all that are loaded.
    pub first: usize,
    pub count: usize,
    pub bound: usize,
    pub dtype: DType,
    /// Otherwise a value out of range counts as 0.
    pub clamps: bool,
}

/// The i32 positions `first + step * i`, each brought into `length` by `mode` and then moved by `shift`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Positions {
    pub count: usize,
    pub first: Expr,
    pub step: i64,
    pub length: Expr,
    pub mode: BorderMode,
    pub shift: i64,
    /// What a position in a constant border becomes.
    pub outside: i64,
}

/// Judges indices against live lengths, and gives them as i32, with -1 for those out of range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resolution {
    /// Those of the result. The last is that of its tuples, if they have several entries.
    pub axes: Vec<ResolvedAxis>,
    /// For each entry of a tuple, the number of valid indices.
    pub lengths: Vec<Expr>,
    pub dtype: DType,
    pub rule: IndexRule,
    /// What an index that is not live becomes.
    pub dead: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ResolvedAxis {
    pub extent: usize,
    pub live: Expr,
    /// Through the indices.
    pub stride: i64,
    /// An entry of the tuple, and what each coordinate adds to it.
    pub advances: (usize, i64),
}

impl Builder {
    /// Adds a call of a routine, and returns its results. Each operand and result must fit a binding.
    pub fn call<const N: usize>(
        &mut self,
        routine: Routine,
        operands: &[NodeId],
        results: [Spec; N],
    ) -> Result<[NodeId; N], Fault> {
        let limits = DispatchLimits::new(&self.limits);
        for spec in operands.iter().map(|&id| self.spec(id)).chain(&results) {
            Fault::check_count(
                "bytes in one binding",
                spec.storage_bytes(),
                limits.binding_bytes as u64,
            )?;
            Fault::check_count("elements in one dispatch", spec.len() as u64, limits.units as u64)?;
        }
        let results = results.map(|spec| self.graph.push(spec, NodeKind::Uninitialised));
        if N > 0 && results.iter().all(|&id| self.spec(id).is_empty()) {
            // It still takes a node, so that later ones keep their ids.
            return self.push_effect(NodeKind::Constant(0)).map(|()| results);
        }
        let operand = |writes| move |&id: &NodeId| KernelOperand { id, writes };
        let bindings: Vec<_> =
            operands.iter().map(operand(false)).chain(results.iter().map(operand(true))).collect();
        let passings = Arc::from(vec![Passing::default(); bindings.len()]);
        let call = KernelCall::new(Callee::Own(routine), bindings, passings);
        self.push_effect(NodeKind::Call(Box::new(call))).map(|()| results)
    }
}
