//! `scatter_atomic.comp`: an integer sum, minimum or maximum by atomics, four updates an invocation.

use super::scatter_atomic_float;
use super::updates::{self, Updates};
use crate::graph::Reduction;
use crate::plan::kernels::prelude::*;
use crate::types::{DType, Reduce};
use glsl::scatter_atomic::Constants;

/// A kernel that includes `updates.glsl`.
type Pass = fn(glsl::updates::Constants, &Target) -> PipelineKey;

const APPLY: Pass = |updates, target| target.pipeline(Constants { updates, resets: false });
const RESET: Pass = |updates, target| target.pipeline(Constants { updates, resets: true });

/// The kernels that go over all updates in turn. There are none if no atomic does the reduction.
fn passes(
    dtype: DType,
    reduction: Reduction,
    target: &Target,
) -> impl Iterator<Item = Pass> + use<> {
    let apply = match (dtype, reduction.reduce) {
        // With one update for each element, plain stores of four at a time are faster.
        _ if reduction.unique => None,
        (DType::I32 | DType::U32, Reduce::Sum | Reduce::Min | Reduce::Max)
        | (DType::I64, Reduce::Sum) => Some(APPLY),
        (DType::F32, Reduce::Sum) if reduction.unordered && target.options.has_float_atomics => {
            Some(scatter_atomic_float::pipeline as Pass)
        }
        _ => None,
    };
    let keeps_base =
        reduction.include_base || (reduction.has_zero_base && reduction.reduce == Reduce::Sum);
    apply.filter(|_| !keeps_base).map(|_| RESET).into_iter().chain(apply)
}

pub fn tasks(piece: &Move, reduction: Reduction, target: &Target) -> Option<Vec<Task>> {
    let mut passes = passes(piece.source.dtype, reduction, target).peekable();
    // Where the sort is one dispatch too, it saves writing an element for each update.
    passes.peek().filter(|_| piece.tuple_count() > target.tuning.few_tuples)?;
    let written = target.bind(piece.slot, piece.destination.span(), piece.unit).for_writing();
    let (parts, mut tasks) =
        (Updates::split(piece, written.offset as i64 / piece.unit, target), Vec::new());
    for pass in passes {
        for updates in &parts {
            let (mut words, mut bindings) = (Parameters::of([]), updates.bindings);
            let general = updates::general(piece.source.dtype, reduction.reduce);
            let pipeline = updates.write(&mut words, general, |own| pass(own, target), target);
            bindings[1] = Some(written);
            tasks.push(
                target
                    .dispatch(pipeline, bindings, words, (updates.addresses.size() + 3) / 4)
                    .into(),
            );
        }
    }
    Some(tasks)
}

pub fn general_pipelines(
    dtype: DType,
    reduction: Reduction,
    target: &Target,
) -> impl Iterator<Item = PipelineKey> {
    passes(dtype, reduction, target)
        .map(move |pass| pass(updates::general(dtype, reduction.reduce), target))
}
