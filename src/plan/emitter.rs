//! The plan under construction, and what every kind of write shares.

use super::job::Job;
use super::kernel::Words;
use super::room::Room;
use super::{Binding, Command, Dispatch, Kernel, Plan, Shader};
use crate::map::{Map, Region, Slot, Span, Stage};
use crate::profile::{Limits, Tuning};
use crate::spec::Spec;
use crate::{DType, Layout};

pub struct Emitter<'a> {
    pub plan: Plan,
    pub room: Room,
    pub tuning: Tuning,
    limits: Limits,
    tensor_bytes: &'a [u64],
}

impl<'a> Emitter<'a> {
    pub fn new(tensor_bytes: &'a [u64], limits: Limits, tuning: Tuning) -> Self {
        Self { plan: Plan::default(), room: Room::new(&limits), tuning, limits, tensor_bytes }
    }

    /// Makes `region` hold the result of `map`. The two must not overlap.
    pub fn write(&mut self, region: &Region, map: Map) {
        if region.owns_texels {
            return self.write_texels(region, map);
        }
        let map = self.prepare(map, |map| Job::lines_up(&region.view, map, true));
        self.run(Job::new(region.slot, region.view.clone(), map));
    }

    /// Takes a map through dense scratch if it can be cut into windows only along its own axes, and
    /// those do not line up with the destination's.
    pub fn prepare(&mut self, map: Map, lines_up: impl FnOnce(&Map) -> bool) -> Map {
        if self.room.suits_any_order(&map) || lines_up(&map) {
            return map;
        }
        let (dtype, size) = (map.dtype, map.stages[0].size());
        let view = Stage::row_major([size].into_iter());
        let region =
            Region { slot: self.scratch(size * dtype.bytes()), dtype, view, owns_texels: false };
        self.write(&region, map);
        Map::read(&region)
    }

    pub fn scratch(&mut self, bytes: i64) -> Slot {
        self.plan.scratch.push(bytes as u64);
        Slot::Scratch(self.plan.scratch.len() - 1)
    }

    pub fn scratch_tensor(&mut self, spec: &Spec) -> Region {
        let slot = self.scratch(spec.storage_bytes() as i64);
        let owns_texels = spec.layout == Layout::Packed;
        Region { slot, dtype: spec.dtype, view: spec.storage_view(), owns_texels }
    }

    /// New scratch that one binding holds.
    pub fn scratch_binding(&mut self, bytes: i64) -> Binding {
        let slot = self.scratch(bytes);
        self.room.bind(slot, Span { low: 0, high: bytes - 1 }, 1)
    }

    pub fn zeroed_scratch_binding(&mut self, words: i64) -> Binding {
        let binding = self.scratch_binding(4 * words);
        let target = Stage::row_major([words].into_iter());
        self.run(Job::new(binding.slot, target, Map::constant(DType::U32, words, 0)));
        binding
    }

    /// Whether a span of `unit`-byte addresses can be written in whole chunks. A last chunk may run
    /// on into the padding of its slot.
    pub fn is_in_chunks(&self, slot: Slot, span: Span, unit: i64) -> bool {
        let slot_bytes = match slot {
            Slot::Tensor(tensor) => self.tensor_bytes[tensor],
            Slot::Scratch(scratch) => self.plan.scratch[scratch],
            Slot::Verdicts => 0,
        };
        let end = (span.high + 1) * unit;
        span.low * unit % 16 == 0 && (end % 16 == 0 || end as u64 == slot_bytes)
    }

    /// Binds what a stage addresses, and makes its addresses relative to that.
    pub fn bind_data(&self, slot: Slot, stage: &mut Stage, unit: i64) -> Binding {
        let binding = self.room.bind(slot, stage.span(), unit);
        stage.offset -= binding.offset as i64 / unit;
        binding
    }

    /// Does the same for the indices that a stage looks up.
    pub fn bind_indices(&self, stage: &mut Stage) -> Option<Binding> {
        let (binding, lookup) = self.room.bind_indices(stage).zip(stage.lookup.as_mut())?;
        lookup.offset -= binding.offset as i64 / lookup.dtype.bytes();
        Some(binding)
    }

    /// A kernel with the profile's workgroup size. `constants` are its specialisation constants from 1 on.
    pub fn kernel(&self, shader: Shader, constants: &[u32]) -> Kernel {
        Kernel::new(
            shader,
            self.tuning.workgroup_size.min(self.limits.max_workgroup_size),
            constants,
        )
    }

    pub fn dispatch(
        &mut self,
        kernel: Kernel,
        bindings: [Option<Binding>; 4],
        words: Words,
        invocations: i64,
    ) {
        let total = (invocations as u64).div_ceil(kernel.workgroup_size().into());
        let rows = total.div_ceil(self.limits.max_workgroups.into());
        let workgroups = [total.div_ceil(rows) as u32, rows as u32];
        let dispatch = Dispatch { kernel, bindings, parameters: words.0, workgroups };
        self.plan.commands.push(Command::Dispatch(dispatch));
    }
}
