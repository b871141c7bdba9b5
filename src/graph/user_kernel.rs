//! The caller's kernels.
//!
//! `B` is a [`KernelOperand`] in a graph, and a range of memory in a plan.

use std::sync::Arc;

use super::NodeId;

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

/// A dispatch of one of the caller's kernels.
#[derive(Clone, Debug)]
pub struct UserDispatch<B> {
    /// An index into the batch's list of kernels.
    pub kernel: usize,
    pub name: Option<Arc<str>>,
    /// Each operand, also if it is passed by address, and how it is passed.
    pub bindings: Vec<B>,
    pub passings: Arc<[Passing]>,
    pub pushed: Vec<u8>,
    pub workgroups: [u32; 3],
    /// In a plan, its step and the first operand that was copied although that is forbidden.
    pub forbidden_copy: Option<(usize, usize)>,
}

impl<B> UserDispatch<B> {
    pub fn map<C>(&self, convert: impl FnMut(&B) -> C) -> UserDispatch<C> {
        let Self { kernel, workgroups, forbidden_copy, .. } = *self;
        let (name, passings, pushed) =
            (self.name.clone(), self.passings.clone(), self.pushed.clone());
        let bindings = self.bindings.iter().map(convert).collect();
        UserDispatch { kernel, name, bindings, passings, pushed, workgroups, forbidden_copy }
    }
}
