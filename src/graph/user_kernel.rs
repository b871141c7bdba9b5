//! The caller's kernels.
//!
//! `B` is a [`KernelOperand`] in a graph, and a range of memory in a plan.

use super::NodeId;

/// If it is written, the node is an `Input` or `Uninitialised`.
#[derive(Clone, Copy, Debug)]
pub struct KernelOperand {
    pub id: NodeId,
    pub writes: bool,
}

/// A dispatch of one of the caller's kernels.
#[derive(Clone, Debug)]
pub struct UserDispatch<B> {
    /// An index into the batch's list of kernels.
    pub kernel: usize,
    pub bindings: Vec<B>,
    pub pushed: Vec<u8>,
    pub workgroups: [u32; 3],
}

impl<B> UserDispatch<B> {
    pub fn map<C>(&self, convert: impl FnMut(&B) -> C) -> UserDispatch<C> {
        let Self { kernel, workgroups, .. } = *self;
        let bindings = self.bindings.iter().map(convert).collect();
        UserDispatch { kernel, bindings, pushed: self.pushed.clone(), workgroups }
    }
}
