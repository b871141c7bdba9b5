//! Turns a graph into a [`Plan`], in four passes. Each is a function from one type to the next, and imports
//! only from those before it.

mod fuse;
mod guarantee;
mod ir;
mod kernels;
mod schedule;
mod split;
#[cfg(test)]
mod tests;

use fuse::FuseOptions;
pub use guarantee::Guarantee;
use ir::SlotTable;
pub use ir::{Binding, PlanOptions, TensorSlot};
use kernels::Target;
pub use kernels::{
    AddressPlace, Command, Compiled, ConstantType, CopyRegion, Dispatch, ImageBarrier,
    ImageBinding, OVERFLOW_BYTES, PUSHED_WORDS, PipelineKey, Shader, measures_arrays,
};
pub use schedule::{Area, Plan, Report, RunValues, Stats};
use split::Abilities;
pub use split::Verdict;

use crate::graph::Graph;
use crate::types::DispatchLimits;

/// `tensors` says where each [`Slot::Tensor`](crate::map::Slot::Tensor) lies. If only some pipelines are
/// `compiled`, those must include the [`general_pipelines`].
///
/// With a `guarantee`, the plan keeps to its scratch, and is slower: it does one write at a time.
pub fn plan(
    graph: &Graph,
    tensors: &[TensorSlot],
    options: &PlanOptions,
    compiled: Compiled,
    guarantee: Option<&Guarantee>,
) -> Plan {
    let (slots, limits) =
        (&mut SlotTable::new(graph, tensors), DispatchLimits::new(&options.limits));
    let max_early_scratch = guarantee.map_or(options.max_early_scratch, |_| 0);
    let options = &PlanOptions { max_early_scratch, ..*options };
    let fuse_options = FuseOptions {
        fuses: options.fuses,
        takes_notes: options.takes_notes || options.takes_times || guarantee.is_some(),
        forced: guarantee.map(|own| &own.forced[..]),
    };
    let is_transfer = |whole: &_, slots: &mut SlotTable| {
        kernels::transfer::commands(whole, &Target::new(slots, options, compiled)).is_some()
    };

    let writes = fuse::fuse(graph, slots, &limits, fuse_options);
    let target = Target::new(slots, options, compiled);
    let by_address = || kernels::pipelines_by_address(graph, &target);
    let abilities = Abilities {
        is_transfer: &is_transfer,
        // That takes scratch which a guarantee does not allow for.
        skips_replaced_rows: guarantee.is_none() && target.tuning.skips_replaced_rows,
        takes_addresses: options.has_addresses
            && compiled.is_none_or(|is_compiled| by_address().iter().all(is_compiled)),
    };
    let pieces = split::split(writes, slots, limits, abilities);
    let target = &mut Target::new(slots, options, compiled);
    let tasks = kernels::choose(pieces, target);
    schedule::schedule(tasks, graph, guarantee.map(|own| &own.reservation), target)
}

/// The pipelines with which `graph` can always be planned, whatever its lengths and tensors are in a run.
pub fn general_pipelines(graph: &Graph, options: &PlanOptions) -> Vec<PipelineKey> {
    kernels::general_pipelines(graph, &Target::new(&mut SlotTable::new(graph, &[]), options, None))
}
