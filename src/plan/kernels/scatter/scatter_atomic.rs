//! `scatter_atomic.comp`: an integer sum, mean, minimum or maximum by atomics, four updates an invocation.

use super::updates::{self, Updates};
use super::{BinsKernel, Tree, scatter_atomic_float, scatter_finish, zeroed_scratch};
use crate::graph::Reduction;
use crate::plan::kernels::prelude::*;
use crate::types::{DType, Reduce};
use glsl::scatter_atomic::{APPLY, APPLY_LOW_WORDS, Constants, RESET};

/// A kernel that includes `updates.glsl`.
type Pass = fn(glsl::updates::Constants, &Target) -> PipelineKey;

fn pass<const PASS: i64>(updates: glsl::updates::Constants, target: &Target) -> PipelineKey {
    target.pipeline(Constants { updates, pass: PASS as u32 })
}

/// The kernels that go over all updates in turn. There are none if no atomic does the reduction.
fn passes(dtype: DType, reduction: Reduction, target: &Target) -> &'static [Pass] {
    let all: &[Pass] = match (dtype, reduction.reduce) {
        // With one update for each element, plain stores of four at a time are faster.
        _ if reduction.unique => return &[],
        (DType::I64, Reduce::Min | Reduce::Max) => {
            &[pass::<RESET>, pass::<APPLY>, pass::<APPLY_LOW_WORDS>]
        }
        (DType::I32 | DType::U32 | DType::I64, reduce) if reduce != Reduce::Mul => {
            &[pass::<RESET>, pass::<APPLY>]
        }
        (DType::F32, Reduce::Sum) if reduction.unordered && target.options.has_float_atomics => {
            &[pass::<RESET>, scatter_atomic_float::pipeline]
        }
        _ => return &[],
    };
    let skips_reset = reduction.include_base
        || reduction.reduce == Reduce::Mean
        || (reduction.has_zero_base && reduction.reduce == Reduce::Sum);
    &all[usize::from(skips_reset)..]
}

pub fn tasks(piece: &Move, reduction: Reduction, target: &mut Target) -> Option<Vec<Task>> {
    let (dtype, span, mut tasks) = (piece.source.dtype, piece.destination.span(), Vec::new());
    // One workgroup sorts a few tuples, and each element is then written once rather than once for each update.
    if passes(dtype, reduction, target).is_empty()
        || piece.tuple_count() <= target.tuning.few_tuples
    {
        return None;
    }
    let written = target.bind(piece.slot, span, piece.unit).for_writing();
    let first_address = written.offset as i64 / piece.unit;
    if reduction.reduce != Reduce::Mean {
        add_passes(piece, reduction, (written, first_address), target, &mut tasks);
        return Some(tasks);
    }

    let tree = Tree::new(dtype, false, reduction, target);
    let bytes = span.len() * tree.total_bytes();
    // Totals for more elements than there are updates would cost more than the sort.
    let max_bytes =
        BinsKernel::max_scratch(&tree, piece.destination.size().min(target.limits.units));
    if bytes > max_bytes.min(target.limits.binding_bytes) {
        return None;
    }
    let totals = zeroed_scratch(bytes / 4, target, &mut tasks);
    add_passes(piece, reduction, (totals.for_writing(), span.low), target, &mut tasks);
    let span = span.plus(Span::at(-first_address));
    tasks.push(scatter_finish::dispatch(&tree, (totals, 1), written, span, target).into());
    Some(tasks)
}

/// `written` begins at the destination's `first_address`.
fn add_passes(
    piece: &Move,
    reduction: Reduction,
    (written, first_address): (Binding, i64),
    target: &Target,
    tasks: &mut Vec<Task>,
) {
    let (dtype, parts) = (piece.source.dtype, Updates::split(piece, first_address, target));
    for pass in passes(dtype, reduction, target) {
        for updates in &parts {
            let (mut words, mut bindings) = (Parameters::of([]), updates.bindings);
            let general = updates::general(dtype, reduction.reduce);
            let pipeline = updates.write(&mut words, general, |own| pass(own, target), target);
            bindings[1] = Some(written);
            let invocations = (updates.addresses.size() + 3) / 4;
            tasks.push(target.dispatch(pipeline, bindings, words, invocations).into());
        }
    }
}

pub fn general_pipelines(
    dtype: DType,
    reduction: Reduction,
    target: &Target,
) -> impl Iterator<Item = PipelineKey> {
    let general = updates::general(dtype, reduction.reduce);
    passes(dtype, reduction, target).iter().map(move |pass| pass(general, target))
}
