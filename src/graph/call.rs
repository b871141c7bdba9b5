//! Calls of the caller's kernels, and of our routines.
//!
//! `B` is a [`KernelOperand`] in a graph, and a range of memory in a plan.

use std::sync::Arc;

use super::{Expr, NodeId, Register, Routine};

/// If it is written, the node is an `Input` or `Uninitialised`.
#[derive(Clone, Copy, Debug)]
pub struct KernelOperand {
    pub id: NodeId,
    pub writes: bool,
}

/// How an operand reaches a kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passing {
    pub is_strided: bool,
    pub is_by_address: bool,
    pub forbids_copy: bool,
    /// Where its offset and strides lie among the push constants. An address is planned as an offset in bytes
    /// from the start of its range, and the recorder adds the address of that.
    pub pushed_at: usize,
}

impl Passing {
    /// The size of its offset, and of each stride.
    pub fn word_bytes(self) -> usize {
        if self.is_by_address { 8 } else { 4 }
    }

    pub fn word_count(self, rank: usize) -> usize {
        if self.is_strided { 1 + rank } else { self.is_by_address.into() }
    }
}

#[derive(Clone, Debug)]
pub enum Callee {
    /// An index into the batch's list of kernels.
    User(usize),
    Own(Routine),
}

/// What follows lengths in a call of a caller's kernel.
#[derive(Debug)]
pub struct LiveCall {
    /// Each with its byte offset among the push constants.
    pub pushed: Vec<(usize, Expr)>,
    pub workgroups: [Expr; 3],
}

#[derive(Clone, Debug)]
pub struct KernelCall<B> {
    pub callee: Callee,
    pub name: Option<Arc<str>>,
    /// Each operand, also if it is passed by address, and how it is passed.
    pub bindings: Vec<B>,
    pub passings: Arc<[Passing]>,
    /// These two are as at the bounds, if it is `live`.
    pub pushed: Vec<u8>,
    pub workgroups: [u32; 3],
    pub live: Option<Arc<LiveCall>>,
    /// In a plan, where the workgroups are read from, and which of a run's values are pushed.
    pub grid: Option<B>,
    pub pushed_values: Vec<(usize, Register)>,
    /// In a plan, its step and the first operand that was copied although that is forbidden.
    pub forbidden_copy: Option<(usize, usize)>,
}

impl<B> KernelCall<B> {
    pub fn new(callee: Callee, bindings: Vec<B>, passings: Arc<[Passing]>) -> Self {
        let (name, pushed, workgroups, live, grid, pushed_values, forbidden_copy) =
            Default::default();
        Self {
            callee,
            name,
            bindings,
            passings,
            pushed,
            workgroups,
            live,
            grid,
            pushed_values,
            forbidden_copy,
        }
    }

    pub fn map<C>(&self, mut convert: impl FnMut(&B) -> C) -> KernelCall<C> {
        let bindings = self.bindings.iter().map(&mut convert).collect();
        KernelCall {
            name: self.name.clone(),
            pushed: self.pushed.clone(),
            workgroups: self.workgroups,
            live: self.live.clone(),
            grid: self.grid.as_ref().map(convert),
            pushed_values: self.pushed_values.clone(),
            forbidden_copy: self.forbidden_copy,
            ..KernelCall::new(self.callee.clone(), bindings, self.passings.clone())
        }
    }
}
