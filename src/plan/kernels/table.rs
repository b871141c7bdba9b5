//! What the kernels that do many small tasks in one dispatch share.
//!
//! Their fourth binding is a table. It starts with a word for each workgroup, which says where that
//! workgroup's row begins. A row has the number of its first workgroup, and then the parameters of one task.

use super::Bindings;
use super::interface::{Parameters, PipelineKey};

/// Each task takes whole workgroups, so small ones waste the fewest invocations.
pub const WORKGROUP_SIZE: u32 = 64;

/// A task that may share a dispatch. `P` is what its kernel has worked out for it so far.
pub struct Row<P> {
    pub prepared: P,
    /// What it would bind alone.
    pub bindings: Bindings,
    pub workgroups: i64,
    /// An upper bound on its parameters.
    pub max_words: i64,
    /// Set once its neighbours are known: how many bytes before each of its own bindings the shared one starts.
    pub leads: [i64; 4],
}

impl<P> Row<P> {
    pub fn new(prepared: P, bindings: Bindings, workgroups: i64, max_words: i64) -> Self {
        Self { prepared, bindings, workgroups, max_words, leads: [0; 4] }
    }
}

pub struct Table {
    pub pipeline: PipelineKey,
    pub words: Parameters,
    pub workgroups: i64,
}

impl Table {
    /// The most words that a kernel may load past the last row.
    pub const MAX_PADDING: i64 = super::interface::glsl::kernel::PRELOADED_WORDS;
    /// The most invocations in a workgroup of any table kernel.
    pub const MAX_WORKGROUP_SIZE: i64 = WORKGROUP_SIZE as i64;

    /// `write` adds the parameters of one row.
    pub fn new<P>(
        pipeline: PipelineKey,
        rows: &mut [Row<P>],
        mut write: impl FnMut(&mut Row<P>, &mut Parameters),
    ) -> Self {
        let workgroups: i64 = rows.iter().map(|row| row.workgroups).sum();
        let (mut words, mut first) = (Parameters(vec![0; workgroups as usize]), 0);
        for row in rows {
            let (start, end) = (words.0.len() as u32, first + row.workgroups as usize);
            words.0[first..end].fill(start);
            words.push([first as i64]);
            write(row, &mut words);
            first = end;
        }
        Self { pipeline, words, workgroups }
    }
}

pub fn workgroups(invocations: i64) -> i64 {
    (invocations as u64).div_ceil(WORKGROUP_SIZE.into()) as i64
}
