//! Work of our own that no map describes. Like a caller's kernel, a routine takes whole dense operands.

use std::sync::Arc;

use super::{Builder, Callee, Expr, KernelCall, KernelOperand, NodeId, NodeKind, Passing};
use crate::map::{BorderMode, IndexRule};
use crate::types::{DType, Fault, Result, Spec};

/// The bytes of an entry of a sort: a key, and a word of payload.
pub const ENTRY_BYTES: i64 = 8;

/// Its operands come first among a call's bindings, and then its results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    Scan(Scan),
    TopK(TopK),
    Group(Grouping),
    Ragged(Ragged),
    LoadLengths(LengthLoad),
    ListPositions(Box<Positions>),
    ResolveIndices(Box<Resolution>),
}

/// Running sums along the middle axis of `[outer, length, inner]`, of integers with this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub outer: i64,
    pub length: i64,
    pub inner: i64,
    pub bytes: i64,
    pub is_exclusive: bool,
}

/// The values and the indices of `k` elements of each row, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TopK {
    pub rows: i64,
    pub length: i64,
    pub k: i64,
    pub dtype: DType,
    pub is_largest: bool,
}

/// The order and the offsets of some keys. Bools have one group, of those that hold, and give only its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grouping {
    pub count: i64,
    pub groups: i64,
    pub dtype: DType,
}

/// The sequence and the place of each of `total` positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ragged {
    pub offsets: i64,
    pub total: i64,
    pub dtype: DType,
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
    /// Adds a call of a routine, and returns its results. The op must have checked that its kernels can reach them.
    pub fn call<const N: usize>(
        &mut self,
        routine: Routine,
        operands: &[NodeId],
        results: [Spec; N],
    ) -> Result<[NodeId; N], Fault> {
        results.iter().try_for_each(|spec| spec.check_size(self.limits.max_tensor_bytes))?;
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
