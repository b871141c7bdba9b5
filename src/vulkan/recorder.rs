//! Writes a plan into a command buffer. Every command of the library goes through here, but a copy on the transfer queue.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;

use super::workspace::Workspace;
use super::{Block, Buffers, Pipeline, Resources, Runtime, images};
use crate::graph::{Callee, KernelCall};
use crate::plan::{
    AddressPlace, Area, Binding, Command, CopyRegion, Dispatch, ImageBinding, OVERFLOW_BYTES,
    PUSHED_WORDS, Plan, Verdict,
};
use crate::types::{Limits, Result};

/// A plan, and what it runs on. `resources` must hold each of `buffers`.
#[derive(Clone, Copy)]
pub struct BoundPlan<'a> {
    pub plan: &'a Plan,
    pub buffers: &'a Buffers,
    pub resources: &'a Resources,
    /// The plan's [`RunValues`](crate::plan::RunValues) in this run.
    pub values: &'a [i64],
}

/// Its methods are safe because [`Recorder::new`] is not.
pub struct Recorder<'a> {
    runtime: &'a Runtime,
    device: &'a ash::Device,
    commands: vk::CommandBuffer,
    bound: BoundPlan<'a>,
    workspace: &'a mut Workspace,
    pipeline: vk::Pipeline,
}

impl<'a> Recorder<'a> {
    /// # Safety
    /// The command buffer must be recording, outside a render pass. The workspace must have just been
    /// prepared for the plan, and the resources be as the plan was told. Both must stay alive until
    /// the commands have finished.
    pub unsafe fn new(
        runtime: &'a Runtime,
        commands: vk::CommandBuffer,
        bound: BoundPlan<'a>,
        workspace: &'a mut Workspace,
    ) -> Self {
        let device = &runtime.device.raw;
        Self { runtime, device, commands, bound, workspace, pipeline: vk::Pipeline::null() }
    }

    /// Records the plan. Without `adds_barriers`, it waits only for earlier use of our own scratch.
    pub fn record(mut self, adds_barriers: bool) -> Result<()> {
        use vk::AccessFlags as Access;
        let (plan, everything) = (self.bound.plan, vk::PipelineStageFlags::ALL_COMMANDS);
        let is_among_others = adds_barriers && self.runtime.is_guest();
        let uses_own_scratch = !(plan.scratch.is_empty() || self.bound.buffers.scratch_is_given);
        self.labelled(Some(c"restride"), |recorder| {
            if is_among_others {
                recorder.barrier_after((everything, Access::MEMORY_WRITE), STAGES, READS | WRITES);
            } else if adds_barriers || uses_own_scratch {
                recorder.barrier(STAGES, READS | WRITES);
            }
            recorder.commands()?;
            if is_among_others {
                // "All commands" leaves out the host, which may read a mapped buffer after its fence.
                let access = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
                recorder.barrier(everything | vk::PipelineStageFlags::HOST, access);
            }
            Ok(())
        })
    }

    fn labelled(
        &mut self,
        label: Option<&CStr>,
        record: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some((labels, label)) = self.runtime.device.labels.as_ref().zip(label) else {
            return record(self);
        };
        let label = vk::DebugUtilsLabelEXT::default().label_name(label);
        // SAFETY: the extension is enabled, and the label is closed below.
        unsafe { labels.cmd_begin_debug_utils_label(self.commands, &label) };
        let recorded = record(self);
        // SAFETY: the label is open.
        unsafe { labels.cmd_end_debug_utils_label(self.commands) };
        recorded
    }

    fn commands(&mut self) -> Result<()> {
        let plan = self.bound.plan;
        let timestamps = plan.report.timestamp_count();
        let queries =
            self.workspace.queries.as_ref().map_or(vk::QueryPool::null(), |queries| queries.raw);
        if timestamps > 0 {
            // SAFETY: the workspace has that many queries.
            unsafe { self.device.cmd_reset_query_pool(self.commands, queries, 0, timestamps) };
        }
        let verdicts = Binding {
            slot: Area::Verdicts,
            offset: 0,
            size: plan.report.verdict_bytes(),
            writes: true,
        };
        if verdicts.size > 0 {
            self.command(&Command::Fill { to: verdicts, word: Verdict::PASSED }, queries)?;
            self.barrier(STAGES, READS | WRITES);
        }
        for (at, command) in plan.commands.iter().enumerate() {
            let label = plan.labels.get(at).and_then(Option::as_deref);
            self.labelled(label, |recorder| recorder.command(command, queries))?;
        }

        let (loaded, first) = (&plan.report.late.loaded, plan.report.verdicts.first());
        let reports = [
            (Area::Verdicts, first.map_or(0, |own| own.offset), verdicts.size),
            (Area::Lengths, loaded.start, loaded.end - loaded.start),
        ];
        if reports.iter().any(|own| own.2 > 0) {
            self.barrier(STAGES, READS | WRITES);
            for (from, to, size) in reports.into_iter().filter(|own| own.2 > 0) {
                self.copy(from, Area::Readback, &[CopyRegion { from: 0, to, size }]);
            }
        }
        if timestamps > 0 {
            let (buffer, start) = self.area(Area::Readback);
            let (at, count) = (start + plan.report.timestamps.start, timestamps);
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            let (device, commands) = (self.device, self.commands);
            // SAFETY: each of the queries has been written, and the readback buffer has 8 bytes for each.
            unsafe {
                device
                    .cmd_copy_query_pool_results(commands, queries, 0, count, buffer, at, 8, flags)
            };
        }
        // Waiting on a fence alone does not make writes visible to the host.
        if plan.readback_bytes > 0 {
            self.barrier(vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
        }
        Ok(())
    }

    fn command(&mut self, command: &Command<Area>, queries: vk::QueryPool) -> Result<()> {
        let (device, commands) = (self.device, self.commands);
        match command {
            // A later dispatch may take its grid or its parameters from what an earlier one wrote.
            Command::Barrier if self.bound.plan.lengths_bytes > 0 => self.barrier(
                STAGES | vk::PipelineStageFlags::DRAW_INDIRECT,
                READS
                    | WRITES
                    | vk::AccessFlags::INDIRECT_COMMAND_READ
                    | vk::AccessFlags::UNIFORM_READ,
            ),
            Command::Barrier => self.barrier(STAGES, READS | WRITES),
            // SAFETY: the query has been reset, and the queue has timestamps.
            Command::Timestamp(query) => unsafe {
                let last_stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
                device.cmd_write_timestamp(commands, last_stage, queries, *query);
            },
            Command::Fill { to, word } => {
                let to = self.range(to);
                // SAFETY: the planner fills whole words inside a slot.
                unsafe { device.cmd_fill_buffer(commands, to.buffer, to.offset, to.range, *word) };
            }
            Command::Copy { from, to, regions } => self.copy(from.slot, to.slot, regions),
            Command::ImageCopy(copy, binding) => {
                let (image, texels) =
                    (&self.bound.buffers.images[binding.image], self.range(&copy.texels));
                // SAFETY: the host has vouched for the image, the run checked the rectangle, and the
                // planner put its texels at the start of a piece of scratch.
                unsafe {
                    images::record_copy(device, commands, (image, *binding), copy.rectangle, texels)
                };
            }
            // SAFETY: the host has vouched for the image and its first layout, and the planner has followed it since.
            Command::ImageBarrier(barrier) => unsafe {
                images::record_barrier(
                    device,
                    commands,
                    barrier,
                    &self.bound.buffers.images[barrier.image],
                )
            },
            Command::Dispatch(dispatch) => self.own_dispatch(dispatch)?,
            Command::UserDispatch(call) => self.user_dispatch(call)?,
        }
        Ok(())
    }

    fn copy(&mut self, from: Area, to: Area, regions: &[CopyRegion]) {
        let ((from, source), (to, destination)) = (self.area(from), self.area(to));
        let moved = |region: &CopyRegion| vk::BufferCopy {
            src_offset: source + region.from,
            dst_offset: destination + region.to,
            size: region.size,
        };
        self.workspace.regions.clear();
        self.workspace.regions.extend(regions.iter().map(moved));
        // The validation layer compares every pair of a command's regions, which can take minutes.
        let max = if self.runtime.device.instance.validates() { 64 } else { usize::MAX };
        for regions in self.workspace.regions.chunks(max) {
            // SAFETY: the planner's regions are not empty, lie inside their slots, and write no byte that
            // another reads or writes.
            unsafe { self.device.cmd_copy_buffer(self.commands, from, to, regions) };
        }
    }

    /// A binding that a shader has no use for gets `size` bytes that are never written.
    fn range_or_dummy(
        &self,
        binding: Option<Binding<Area>>,
        size: u64,
    ) -> vk::DescriptorBufferInfo {
        let (buffer, offset) = self.runtime.dummy.location();
        binding.map_or(vk::DescriptorBufferInfo { buffer, offset, range: size }, |own| {
            self.range(&own)
        })
    }

    fn user_dispatch(&mut self, call: &KernelCall<Binding<Area>>) -> Result<()> {
        let Callee::User(kernel) = call.callee else { return Ok(()) };
        let (mut buffers, mut count) = ([self.range_or_dummy(None, 16); Limits::MAX_BINDINGS], 0);
        let mut pushed = [0; Limits::PUSH_CONSTANT_BYTES];
        pushed[..call.pushed.len()].copy_from_slice(&call.pushed);
        for &(at, register) in &call.pushed_values {
            pushed[at..][..4].copy_from_slice(&(self.bound.values[register] as u32).to_ne_bytes());
        }
        for (binding, passing) in call.bindings.iter().zip(call.passings.iter()) {
            if passing.is_by_address {
                let word = &mut pushed[passing.pushed_at..][..8];
                let address =
                    self.address(self.range(binding)) + bytemuck::pod_read_unaligned::<u64>(word);
                word.copy_from_slice(&address.to_ne_bytes());
            } else {
                buffers[count] = self.range(binding);
                count += 1;
            }
        }
        let pipeline = &self.bound.resources.kernels[kernel];
        self.dispatch(pipeline, (&buffers, &[]), &pushed, (call.workgroups, call.grid))
    }

    fn own_dispatch(&mut self, dispatch: &Dispatch<Area>) -> Result<()> {
        let uniform =
            |offset| Binding { slot: Area::Upload, offset, size: OVERFLOW_BYTES, writes: false };
        let indirect = dispatch.indirect.as_deref();
        let overflow = indirect.and_then(|own| own.words).or(dispatch.overflow_offset.map(uniform));
        let mut pushed = [0; PUSHED_WORDS];
        pushed.iter_mut().zip(&dispatch.parameters).for_each(|(to, &word)| *to = word);
        let [a, b, c, d] = dispatch.bindings.map(|binding| self.range_or_dummy(binding, 16));
        let buffers = [a, b, c, d, self.range_or_dummy(overflow, OVERFLOW_BYTES)];
        for (place, range) in indirect.iter().flat_map(|own| &own.addressed) {
            let address = self.address(self.range_or_dummy(*range, 16));
            match *place {
                AddressPlace::Pushed(at) => {
                    (pushed[at], pushed[at + 1]) = (address as u32, (address >> 32) as u32)
                }
                AddressPlace::Uploaded(offset) => {
                    self.workspace.write_upload(offset, &address.to_le_bytes())
                }
            }
        }
        let [x, y] = dispatch.workgroups;
        let pipeline = self.runtime.pipelines.get(&dispatch.pipeline)?;
        let image = |own: &ImageBinding| vk::DescriptorImageInfo {
            image_view: self.bound.buffers.images[own.image].view(),
            image_layout: vk::ImageLayout::from_raw(own.layout.0),
            ..Default::default()
        };
        let mut images = dispatch.images.iter().flatten().map(image);
        let images = [(); 2].map(|()| images.next().unwrap_or_default());
        self.dispatch(
            &pipeline,
            (&buffers, &images),
            bytemuck::cast_slice(&pushed),
            ([x, y, 1], indirect.and_then(|own| own.grid)),
        )
    }

    /// A `grid` takes the place of the workgroups.
    fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        (buffers, images): (&[vk::DescriptorBufferInfo], &[vk::DescriptorImageInfo]),
        pushed: &[u8],
        ([x, y, z], grid): ([u32; 3], Option<Binding<Area>>),
    ) -> Result<()> {
        let grid = grid.map(|grid| self.range(&grid));
        let (device, commands, layout) = (self.device, self.commands, &pipeline.layout);
        let (point, stage) = (vk::PipelineBindPoint::COMPUTE, vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the planner keeps bindings and workgroup counts within the device's limits. Our
        // kernels stay within their bindings, and the caller has promised that theirs do.
        unsafe {
            if std::mem::replace(&mut self.pipeline, pipeline.raw) != pipeline.raw {
                device.cmd_bind_pipeline(commands, point, pipeline.raw);
            }
            let set = self.workspace.descriptors.write(layout, buffers, images)?;
            device.cmd_bind_descriptor_sets(commands, point, layout.raw, 0, &[set], &[]);
            device.cmd_push_constants(commands, layout.raw, stage, 0, pushed);
            match grid {
                Some(grid) => device.cmd_dispatch_indirect(commands, grid.buffer, grid.offset),
                None => device.cmd_dispatch(commands, x, y, z),
            }
        }
        Ok(())
    }

    /// Makes our earlier writes visible to `access` in the stages `before`.
    fn barrier(&self, before: vk::PipelineStageFlags, access: vk::AccessFlags) {
        self.barrier_after((STAGES, WRITES), before, access);
    }

    fn barrier_after(
        &self,
        (after, writes): (vk::PipelineStageFlags, vk::AccessFlags),
        before: vk::PipelineStageFlags,
        access: vk::AccessFlags,
    ) {
        let memory = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(access)];
        let flags = vk::DependencyFlags::empty();
        // SAFETY: a compute queue supports these stages.
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, after, before, flags, &memory, &[], &[])
        };
    }

    /// An area's buffer, and its offset there.
    fn area(&self, area: Area) -> (vk::Buffer, u64) {
        let block: Option<&Block> = match area {
            Area::Buffer(buffer) => return (self.bound.buffers.tensors[buffer], 0),
            Area::Scratch(scratch) => return self.bound.buffers.scratch[scratch],
            Area::Verdicts => self.workspace.control.as_ref(),
            Area::Lengths => {
                let (buffer, start) = self.area(Area::Verdicts);
                return (buffer, start + self.bound.plan.report.verdict_bytes());
            }
            Area::Upload => self.workspace.upload.as_ref(),
            Area::Readback => self.workspace.readback.as_deref(),
        };
        block.map_or_else(Default::default, Block::location)
    }

    fn address(&self, range: vk::DescriptorBufferInfo) -> u64 {
        // SAFETY: the planner passes by address only what lies in a buffer that has one.
        range.offset + unsafe { self.runtime.device.address_of(range.buffer) }
    }

    fn range(&self, binding: &Binding<Area>) -> vk::DescriptorBufferInfo {
        let (buffer, start) = self.area(binding.slot);
        vk::DescriptorBufferInfo { buffer, offset: start + binding.offset, range: binding.size }
    }
}

const STAGES: vk::PipelineStageFlags = vk::PipelineStageFlags::from_raw(
    vk::PipelineStageFlags::COMPUTE_SHADER.as_raw() | vk::PipelineStageFlags::TRANSFER.as_raw(),
);
const READS: vk::AccessFlags = vk::AccessFlags::from_raw(
    vk::AccessFlags::SHADER_READ.as_raw() | vk::AccessFlags::TRANSFER_READ.as_raw(),
);
const WRITES: vk::AccessFlags = vk::AccessFlags::from_raw(
    vk::AccessFlags::SHADER_WRITE.as_raw() | vk::AccessFlags::TRANSFER_WRITE.as_raw(),
);
