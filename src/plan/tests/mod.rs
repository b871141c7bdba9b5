//! The planner alone, at sizes that no test device holds.

mod costs;
mod fingerprint;
mod property;

use super::{Area, Graph, Id, Kind, OVERFLOW_BYTES, Place, Plan, Settings};
use crate::map::{Region, Slot};
use crate::ops::Builder;
use crate::profile::Tuning;
use crate::spec::Spec;
use crate::{DType, Layout, Limits, Transfers};

struct Planned {
    builder: Builder,
    limits: Limits,
    /// Of each tensor.
    bytes: Vec<u64>,
}

impl Planned {
    fn new() -> Self {
        Self::within(Limits { max_tensor_bytes: 1 << 40, ..Limits::GUARANTEED })
    }

    fn within(limits: Limits) -> Self {
        Self { builder: Builder::new(0, limits), limits, bytes: Vec::new() }
    }

    fn region(&mut self, spec: &Spec) -> Region {
        self.bytes.push(spec.storage_bytes());
        spec.region(Slot::Tensor(self.bytes.len() - 1))
    }

    fn input(&mut self, dtype: DType, shape: &[usize], layout: Layout) -> Id {
        let spec = Spec::new(dtype, shape.to_vec(), layout).unwrap();
        let region = self.region(&spec);
        self.builder.graph.push(spec, Kind::Input(region))
    }

    fn output(&mut self, value: Id) {
        let spec = self.builder.spec(value).clone();
        let to = self.region(&spec);
        self.builder.graph.push(spec, Kind::Write { value, to });
    }

    fn graph(&self) -> &Graph {
        &self.builder.graph
    }

    fn places(&self) -> Vec<Place> {
        let place = |(buffer, &bytes)| Place { buffer, bytes, ..Place::default() };
        self.bytes.iter().enumerate().map(place).collect()
    }

    fn settings(&self) -> Settings<'static> {
        Settings {
            limits: self.limits,
            tuning: Tuning::GPU.with_transfers(Transfers::Never),
            fuses: true,
            merges: true,
            takes_notes: false,
            takes_times: false,
            most_early_scratch: 4 << 20,
            binds_whole_buffers: false,
            compiled: None,
        }
    }

    /// Checks that each dispatch keeps to the limits, and each binding to its tensor.
    fn plan(&self) -> Plan {
        let (plan, limits) =
            (Plan::new(self.graph(), &self.places(), self.settings()), self.limits);
        for dispatch in plan.dispatches() {
            assert!(
                dispatch.workgroups.iter().all(|count| (1..=limits.max_workgroups).contains(count))
            );
            assert!(dispatch.kernel.workgroup_size() <= limits.max_workgroup_size);
            assert!(size_of_val(dispatch.overflow()) as u64 <= OVERFLOW_BYTES);
            for binding in dispatch.bindings.iter().flatten() {
                let slot_bytes = match binding.slot {
                    Area::Buffer(tensor) => self.bytes[tensor],
                    Area::Scratch(scratch) => plan.scratch[scratch],
                    Area::Inbox => plan.parameters.end(),
                    Area::Outbox => plan.outbox_bytes,
                };
                assert!(binding.offset.is_multiple_of(limits.binding_alignment), "{binding:?}");
                assert!(
                    binding.size <= limits.max_binding_bytes
                        && binding.end() <= slot_bytes.next_multiple_of(16),
                    "{binding:?}"
                );
            }
        }
        plan
    }
}
