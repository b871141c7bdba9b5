//! A scatter onto few elements, without sorting. Each block of updates is reduced into a copy of the totals, which
//! has a *bin* for each address, and `scatter_finish` combines the copies.

use super::updates::{self, Updates};
use super::{Tree, scatter_finish, zeroed_scratch};
use crate::graph::Reduction;
use crate::plan::kernels::prelude::*;
use crate::types::{DType, Reduce};

/// Fewer updates take no more dispatches by the sort, which needs fewer pipelines.
const MIN_UPDATES: i64 = glsl::bitonic::MAX_PAIRS + 1;
const MAX_TOTALS: i64 = 1 << 21;

/// A kernel that fills copies of the totals. Its parameters begin with the number of its copies, the first of
/// those, the number of bins, and the rounds that each block takes.
pub struct BinsKernel {
    pub max_bins: i64,
    pub can_reduce: fn(DType, Reduce) -> bool,
    /// For some updates and bins: the updates of a round, and the rounds of a block.
    pub block: fn(&Updates, i64, &Target) -> [i64; 2],
    /// With `None` for the bins, one that serves any number.
    pub pipeline: fn(glsl::updates::Constants, Option<i64>, &Target) -> PipelineKey,
    /// Whether a block is one invocation's, and its copy must start as zeros. Otherwise it is a workgroup's.
    pub is_private: bool,
}

impl BinsKernel {
    pub fn tasks(
        &self,
        piece: &Move,
        reduction: Reduction,
        target: &mut Target,
    ) -> Option<Vec<Task>> {
        let (dtype, span, count) =
            (piece.source.dtype, piece.destination.span(), piece.destination.size());
        let bins = span.len();
        if !self.serves(dtype, reduction)
            || bins > self.max_bins
            || count < MIN_UPDATES.max(2 * bins)
        {
            return None;
        }
        let (tree, parts) =
            (Tree::new(dtype, false, reduction, target), Updates::split(piece, span.low, target));
        let blocks = |updates: &Updates| {
            let [each, rounds] = (self.block)(updates, bins, target);
            ((updates.addresses.size() - 1) / (each * rounds) + 1, rounds)
        };
        let blocks: Vec<_> = parts.iter().map(blocks).collect();
        let copies: i64 = blocks.iter().map(|(copies, _)| copies).sum();
        let (bytes, mut tasks) = (copies * bins * tree.total_bytes(), Vec::new());
        if bytes > target.limits.binding_bytes.min(Self::max_scratch(&tree, count)) {
            return None;
        }

        let totals = if self.is_private {
            zeroed_scratch(bytes / 4, target, &mut tasks)
        } else {
            target.new_scratch(bytes)
        };
        let (general, mut first_copy) = (updates::general(dtype, reduction.reduce), 0);
        for (updates, (copies, rounds)) in parts.iter().zip(blocks) {
            let (mut words, mut bindings) =
                (Parameters::of([copies, first_copy, bins, rounds]), updates.bindings);
            let pipeline = |own: glsl::updates::Constants| {
                (self.pipeline)(own, (!own.address_form.is_general()).then_some(bins), target)
            };
            let pipeline = updates.write(&mut words, general, pipeline, target);
            bindings[1] = Some(totals.for_writing());
            let invocations =
                if self.is_private { copies } else { copies * pipeline.workgroup_size() };
            tasks.push(target.dispatch(pipeline, bindings, words, invocations).into());
            first_copy += copies;
        }
        let written = target.bind(piece.slot, span, piece.unit).for_writing();
        let span = span.plus(Span::at(-(written.offset as i64) / piece.unit));
        tasks.push(scatter_finish::dispatch(&tree, (totals, copies), written, span, target).into());
        Some(tasks)
    }

    pub fn general_pipeline(
        &self,
        dtype: DType,
        reduction: Reduction,
        target: &Target,
    ) -> Option<PipelineKey> {
        self.serves(dtype, reduction)
            .then(|| (self.pipeline)(updates::general(dtype, reduction.reduce), None, target))
    }

    /// All copies together never have more bins than there are updates, or than `MAX_TOTALS`.
    pub fn max_scratch(tree: &Tree, updates: i64) -> i64 {
        updates.min(MAX_TOTALS) * tree.total_bytes()
    }

    fn serves(&self, dtype: DType, reduction: Reduction) -> bool {
        !reduction.unique && (self.can_reduce)(dtype, reduction.reduce)
    }
}
