//! The tasks of a plan under construction, and what every kind of write shares.

use rustc_hash::FxHashMap;

use super::explain::Note;
use super::job::Job;
use super::kernel::Words;
use super::placement::Mailbox;
use super::room::Room;
use super::task::{Task, Work};
use super::{Binding, Check, Command, Dispatch, Graph, Kernel, Place, Settings, Shader};
use crate::DType;
use crate::map::{Map, Region, Slot, Span, Stage};
use crate::profile::Tuning;
use crate::spec::Spec;

pub struct Emitter<'a> {
    pub tasks: Vec<Task>,
    /// The bytes of each [`Slot::Scratch`].
    pub scratch: Vec<u64>,
    pub outbox: Mailbox,
    pub checks: Vec<Check>,
    /// Each new task is for the last of these.
    pub notes: Vec<Note>,
    pub room: Room,
    pub tuning: Tuning,
    pub settings: Settings<'a>,
    /// Whether to pass over specialised kernels.
    pub is_general: bool,
    places: &'a [Place],
    /// How many nodes write each [`Slot::Tensor`].
    writes: FxHashMap<Slot, usize>,
}

impl<'a> Emitter<'a> {
    pub fn new(graph: &Graph, places: &'a [Place], settings: Settings<'a>) -> Self {
        let mut writes = FxHashMap::default();
        for region in (0..graph.nodes.len()).flat_map(|id| graph.destinations(id)) {
            *writes.entry(region.slot).or_default() += 1;
        }
        Self {
            writes,
            tasks: Vec::new(),
            scratch: Vec::new(),
            outbox: Mailbox::of(graph.downloads.iter().map(Spec::storage_bytes)),
            checks: Vec::new(),
            notes: Vec::new(),
            room: Room::new(&settings.limits),
            tuning: settings.tuning,
            settings,
            is_general: false,
            places,
        }
    }

    pub fn add(&mut self, work: Work) {
        self.tasks.push(Task { work, note: self.notes.len().saturating_sub(1) });
    }

    pub fn emit(&mut self, command: Command) {
        self.add(Work::Command(Box::new(command)));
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
        self.scratch.push(bytes as u64);
        Slot::Scratch(self.scratch.len() - 1)
    }

    pub fn scratch_tensor(&mut self, spec: &Spec) -> Region {
        spec.region(self.scratch(spec.storage_bytes() as i64))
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
        let end = (span.high + 1) * unit;
        span.low * unit % 16 == 0 && (end % 16 == 0 || self.is_padded_from(slot, end as u64))
    }

    /// Whether the bytes from `end` to the next multiple of 16 are nobody's.
    pub fn is_padded_from(&self, slot: Slot, end: u64) -> bool {
        match slot {
            Slot::Tensor(_) => {
                self.place(slot).is_some_and(|place| !place.is_borrowed && end == place.bytes)
            }
            Slot::Scratch(scratch) => end == self.scratch[scratch],
            Slot::Outbox(at) => self.outbox.0[at].start + end == self.outbox.0[at].end,
            Slot::Inbox(_) => false,
        }
    }

    /// How many of the graph's nodes may write a slot. What none writes needs no ordering.
    pub fn writes_to(&self, slot: Slot) -> usize {
        match slot {
            Slot::Tensor(_) => self.writes.get(&slot).copied().unwrap_or(0),
            Slot::Inbox(_) => 0,
            Slot::Scratch(_) | Slot::Outbox(_) => usize::MAX,
        }
    }

    pub fn is_staging(&self, slot: Slot) -> bool {
        match slot {
            Slot::Tensor(tensor) => self.places[tensor].is_staging,
            Slot::Scratch(_) => false,
            Slot::Inbox(_) | Slot::Outbox(_) => true,
        }
    }

    /// Whether a transfer command may go from one slot, or from nothing, to another.
    pub fn allows_transfer(&self, from: Option<Slot>, to: Slot) -> bool {
        from.and_then(|from| self.place(from)).is_none_or(|place| !place.forbids_copy_from)
            && self.place(to).is_none_or(|place| !place.forbids_copy_to)
    }

    fn place(&self, slot: Slot) -> Option<&Place> {
        let Slot::Tensor(tensor) = slot else { return None };
        Some(&self.places[tensor])
    }

    pub fn bind(&self, slot: Slot, span: Span, unit: i64) -> Binding {
        let mut binding = self.room.bind(slot, span, unit);
        // A kernel accesses a whole chunk only if all of it is data, or padding of ours.
        if self.place(slot).is_some_and(|place| place.is_borrowed) {
            binding.size =
                Room::exactly(slot, span, unit).end().next_multiple_of(4) - binding.offset;
        }
        if self.settings.binds_whole_buffers && binding.end() <= self.room.binding_bytes as u64 {
            (binding.offset, binding.size) = (0, binding.end());
        }
        binding
    }

    /// Binds what a stage addresses, and makes its addresses relative to that.
    pub fn bind_data(&self, slot: Slot, stage: &mut Stage, unit: i64) -> Binding {
        let binding = self.bind(slot, stage.span(), unit);
        stage.offset -= binding.offset as i64 / unit;
        binding
    }

    /// Does the same for the indices that a stage looks up.
    pub fn bind_indices(&self, stage: &mut Stage) -> Option<Binding> {
        let (span, lookup) = stage.index_span().zip(stage.lookup.as_mut())?;
        let binding = self.bind(lookup.slot, span, lookup.dtype.bytes());
        lookup.offset -= binding.offset as i64 / lookup.dtype.bytes();
        Some(binding)
    }

    /// A kernel with the profile's workgroup size. `constants` are its specialisation constants from 1 on.
    pub fn kernel(&self, shader: Shader, constants: &[u32]) -> Kernel {
        Kernel::new(
            shader,
            self.tuning.workgroup_size.min(self.settings.limits.max_workgroup_size),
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
        self.emit(Command::Dispatch(self.sized(kernel, bindings, words, invocations)));
    }

    /// A dispatch with enough workgroups.
    pub fn sized<M>(
        &self,
        kernel: Kernel,
        bindings: [Option<Binding<M>>; 4],
        words: Words,
        invocations: i64,
    ) -> Dispatch<M> {
        let total = (invocations as u64).div_ceil(kernel.workgroup_size().into());
        let rows = total.div_ceil(self.settings.limits.max_workgroups.into());
        let workgroups = [total.div_ceil(rows) as u32, rows as u32];
        Dispatch { kernel, bindings, parameters: words.0, overflow_offset: None, workgroups }
    }
}
