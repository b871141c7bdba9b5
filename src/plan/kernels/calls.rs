//! The tasks of a call: a caller's kernel, or one of our routines.

use super::lengths::{list_positions, load_lengths, resolve_indices};
use super::prelude::*;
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
        Callee::Own(Routine::LoadLengths(_)) => {}
        Callee::Own(Routine::ListPositions(own)) => {
            tasks.push(list_positions::dispatch(own, bindings[0], target).into())
        }
        Callee::Own(Routine::ResolveIndices(own)) => {
            tasks.push(resolve_indices::dispatch(own, [bindings[0], bindings[1]], target).into())
        }
    }
}

pub fn general_pipelines(routine: &Routine, target: &Target) -> Vec<PipelineKey> {
    match routine {
        Routine::LoadLengths(_) => vec![load_lengths::pipeline(target)],
        Routine::ListPositions(_) => vec![list_positions::pipeline(target)],
        Routine::ResolveIndices(_) => vec![resolve_indices::pipeline(target)],
    }
}
