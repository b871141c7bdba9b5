//! The tasks of a call: a caller's kernel, or one of our routines.

use super::lengths::{list_positions, load_lengths, resolve_indices};
use super::prelude::*;
use super::{scan_blocks, select};
use crate::graph::{Callee, Expr, KernelCall, Routine};

/// A load of lengths adds nothing yet, since it must know the words of all later tasks.
pub fn add(mut call: KernelCall<Binding>, target: &mut Target, tasks: &mut Vec<Task>) {
    let bindings = &call.bindings;
    match &call.callee {
        Callee::User(_) => {
            if let Some(live) = call.live.take() {
                let table = target.slots.words.get_mut();
                let is_fixed = |(live, &whole): (&Expr, &u32)| live.fixed() == Some(whole.into());
                let follows = !live.workgroups.iter().zip(&call.workgroups).all(is_fixed);
                call.grid = follows.then(|| table.place(live.workgroups.to_vec()));
                let varying = live.pushed.iter().filter(|(_, word)| word.fixed().is_none());
                call.pushed_values =
                    varying.map(|(at, word)| (*at, table.register(word))).collect();
            }
            tasks.push(Command::UserDispatch(call).into());
        }
        &Callee::Own(Routine::Scan(own)) => {
            select::cumsum::add(own, [bindings[0], bindings[1]], target, tasks)
        }
        &Callee::Own(Routine::TopK(own)) => {
            select::top_k(own, [0, 1, 2].map(|at| bindings[at]), target, tasks)
        }
        &Callee::Own(Routine::Group(own)) => {
            select::group(own, [0, 1, 2].map(|at| bindings[at]), target, tasks)
        }
        &Callee::Own(Routine::Ragged(own)) => tasks
            .push(select::ragged_indices::dispatch(own, [bindings[0], bindings[1]], target).into()),
        Callee::Own(Routine::LoadLengths(_)) => {}
        Callee::Own(Routine::ListPositions(own)) => {
            tasks.push(list_positions::dispatch(own, bindings[0], target).into())
        }
        Callee::Own(Routine::ResolveIndices(own)) => {
            tasks.push(resolve_indices::dispatch(own, [bindings[0], bindings[1]], target).into())
        }
    }
}

/// Those that serve a routine, and the same with shorter operands.
pub fn general_pipelines(routine: &Routine, target: &Target) -> Vec<PipelineKey> {
    match *routine {
        Routine::Scan(own) => scan_blocks::pipelines(own.bytes),
        Routine::TopK(own) => select::top_k_pipelines(own, target),
        Routine::Group(own) => select::group_pipelines(own, target),
        Routine::Ragged(_) => vec![select::ragged_indices::pipeline(target)],
        Routine::LoadLengths(_) => vec![load_lengths::pipeline(target)],
        Routine::ListPositions(_) => vec![list_positions::pipeline(target)],
        Routine::ResolveIndices(_) => vec![resolve_indices::pipeline(target)],
    }
}

/// A bound on the scratch of a call's own kernels, which also holds for shorter operands.
pub fn max_scratch(callee: &Callee, target: &Target) -> u64 {
    let Callee::Own(routine) = callee else { return 0 };
    let bytes = match *routine {
        Routine::Scan(own) => select::cumsum::max_scratch(own, target),
        Routine::TopK(own) => select::max_top_k_scratch(own, target),
        Routine::Group(own) => select::max_group_scratch(own),
        Routine::Ragged(_)
        | Routine::LoadLengths(_)
        | Routine::ListPositions(_)
        | Routine::ResolveIndices(_) => 0,
    };
    bytes as u64
}
