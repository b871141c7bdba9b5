//! The planner alone, at sizes that no test device holds.

mod case;
mod costs;
mod fingerprint;
mod passes;
mod property;
mod reads;

use super::fuse::{FuseOptions, fuse};
use super::ir::SlotTable;
use super::split::{Abilities, Piece, split};
use crate::graph::{Builder, Extent, Graph, NodeId, NodeKind, Op};
use crate::map::{Slot, View};
use crate::ops::gather_nd::GatherNd;
use crate::ops::pad::Pad;
use crate::ops::reshape::Reshape;
use crate::ops::scatter_nd::ScatterNd;
use crate::ops::slice::Slice;
use crate::ops::{GatherOptions, ScatterOptions};
use crate::plan::{Area, Command, Dispatch, OVERFLOW_BYTES, Plan, PlanOptions, TensorSlot};
use crate::types::{DType, DispatchLimits, Fault, Layout, Limits, Result, Spec, Transfers};

fn slice(start: &[i64], size: &[i64]) -> Slice {
    Slice { start: start.to_vec(), size: size.to_vec() }
}

fn pad(paddings: &[(i64, i64)], value: i32) -> Pad {
    Pad { paddings: paddings.to_vec(), value: value.into() }
}

fn reshape(shape: &[i64]) -> Reshape {
    Reshape { shape: Extent::collect(shape.iter().copied()) }
}

fn gather_nd() -> GatherNd {
    GatherNd { options: GatherOptions::new() }
}

fn scatter_nd(options: impl Into<ScatterOptions>) -> ScatterNd {
    ScatterNd { filled: None, options: options.into() }
}

fn dispatches(plan: &Plan) -> impl Iterator<Item = &Dispatch<Area>> {
    plan.commands.iter().filter_map(|command| {
        if let Command::Dispatch(dispatch) = command { Some(dispatch) } else { None }
    })
}

struct Fixture {
    builder: Builder,
    limits: Limits,
    /// Of each tensor.
    bytes: Vec<u64>,
}

impl Fixture {
    fn new() -> Self {
        Self::within(Limits { max_tensor_bytes: 1 << 40, ..Limits::GUARANTEED })
    }

    fn within(limits: Limits) -> Self {
        Self { builder: Builder::new(0, limits), limits, bytes: Vec::new() }
    }

    fn view(&mut self, spec: &Spec) -> View {
        self.bytes.push(spec.storage_bytes());
        View::whole(spec, Slot::Tensor(self.bytes.len() - 1))
    }

    fn input(&mut self, dtype: DType, shape: &[usize], layout: Layout) -> NodeId {
        let spec = Spec::new(dtype, shape.to_vec(), layout).unwrap();
        let view = self.view(&spec);
        self.builder.graph.push(spec, NodeKind::Input(view))
    }

    fn try_add(&mut self, op: impl Op, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let id = op.lower(&mut self.builder, operands)?;
        self.builder.graph.nodes[id].result_of = Some(self.builder.step);
        Ok(id)
    }

    fn add(&mut self, op: impl Op, operands: &[NodeId]) -> NodeId {
        self.try_add(op, operands).unwrap()
    }

    fn output(&mut self, value: NodeId) {
        let spec = self.builder.spec(value).clone();
        let to = self.view(&spec);
        self.builder.graph.push(spec, NodeKind::Store { value, to });
    }

    fn graph(&self) -> &Graph {
        &self.builder.graph
    }

    fn tensors(&self) -> Vec<TensorSlot> {
        let slot = |(buffer, &bytes)| TensorSlot { buffer, bytes, ..TensorSlot::default() };
        self.bytes.iter().enumerate().map(slot).collect()
    }

    fn options(&self) -> PlanOptions {
        PlanOptions {
            limits: self.limits,
            tuned_for: crate::types::DeviceKind::Discrete,
            has_float_atomics: false,
            has_addresses: false,
            transfers: Transfers::Never,
            fuses: true,
            merges: true,
            takes_notes: false,
            takes_times: false,
            max_early_scratch: 4 << 20,
            is_for_export: false,
            is_for_any_size: false,
        }
    }

    /// The first two passes.
    fn pieces(&self, slots: &mut SlotTable) -> Vec<Piece> {
        let limits = DispatchLimits::new(&self.limits);
        let writes = fuse(
            self.graph(),
            slots,
            &limits,
            FuseOptions { fuses: true, takes_notes: false, forced: None },
        );
        let abilities = Abilities {
            is_transfer: &|_, _| false,
            skips_replaced_rows: false,
            takes_addresses: false,
        };
        split(writes, slots, limits, abilities).list.into_iter().map(|(piece, _)| piece).collect()
    }

    /// Checks that each dispatch keeps to the limits, and each binding to its tensor.
    fn plan(&self) -> Plan {
        let (plan, limits) =
            (super::plan(self.graph(), &self.tensors(), &self.options(), None, None), self.limits);
        for dispatch in dispatches(&plan) {
            assert!(
                dispatch.workgroups.iter().all(|count| (1..=limits.max_workgroups).contains(count))
            );
            assert!(dispatch.pipeline.workgroup_size() <= limits.max_workgroup_size.into());
            assert!(size_of_val(dispatch.overflow()) as u64 <= OVERFLOW_BYTES);
            for binding in dispatch.bindings.iter().flatten() {
                let slot_bytes = match binding.slot {
                    Area::Buffer(tensor) => self.bytes[tensor],
                    Area::Scratch(scratch) => plan.scratch[scratch],
                    Area::Upload => plan.parameters.end(),
                    Area::Readback => plan.readback_bytes,
                    Area::Verdicts => plan.report.verdict_bytes(),
                    Area::Lengths => plan.lengths_bytes,
                };
                assert!(binding.offset.is_multiple_of(limits.binding_alignment), "{binding:?}");
                assert!(
                    binding.size <= limits.max_binding_bytes
                        && binding.end() <= slot_bytes.next_multiple_of(16),
                    "{binding:?} of {:?}",
                    dispatch.pipeline
                );
            }
        }
        plan
    }
}
