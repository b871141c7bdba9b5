//! Writes a plan into a command buffer. Every command of the library goes through here.

use std::sync::Arc;

use ash::vk;

use super::descriptors::Descriptors;
use super::memory::Block;
use super::pipelines::Pipelines;
use crate::Result;
use crate::map::Slot;
use crate::plan::{Binding, Command, Dispatch, OVERFLOW_BYTES, PUSHED_WORDS, Plan};

/// The memory that a plan runs on.
pub struct Resources {
    pub tensors: Vec<Arc<Block>>,
    pub scratch: Vec<Arc<Block>>,
    /// Bound for reading wherever a kernel declares what it does not use. At least [`OVERFLOW_BYTES`].
    pub stand_in: Arc<Block>,
    /// The stand-in, if the plan has no checks.
    pub verdicts: Arc<Block>,
    /// The dispatches' overflowing parameters, each [`overflow_stride`] after the one before, with
    /// [`OVERFLOW_BYTES`] to spare. The stand-in, if there are none.
    pub overflow: Arc<Block>,
}

/// The room that a dispatch's overflowing parameters take, which keeps the next one's aligned.
pub fn overflow_stride(dispatch: &Dispatch) -> usize {
    size_of_val(dispatch.overflow()).next_multiple_of(256)
}

impl Resources {
    fn block(&self, binding: &Binding) -> &Block {
        let block = match binding.slot {
            Slot::Tensor(tensor) => &self.tensors[tensor],
            Slot::Scratch(scratch) => &self.scratch[scratch],
            Slot::Verdicts => &self.verdicts,
        };
        debug_assert!(
            binding.size > 0 && binding.end() <= block.size,
            "{binding:?} leaves its block"
        );
        block
    }

    fn range(&self, binding: Option<&Binding>) -> vk::DescriptorBufferInfo {
        match binding {
            Some(binding) => range(self.block(binding), binding.offset, binding.size),
            None => range(&self.stand_in, 0, 16),
        }
    }
}

fn range(block: &Block, offset: u64, range: u64) -> vk::DescriptorBufferInfo {
    vk::DescriptorBufferInfo { buffer: block.buffer, offset: block.offset + offset, range }
}

pub struct Recorder<'a> {
    pub device: &'a ash::Device,
    pub commands: vk::CommandBuffer,
    pub descriptors: &'a mut Descriptors,
}

impl Recorder<'_> {
    /// Records the plan, after a barrier against all earlier work of ours.
    ///
    /// # Safety
    /// The command buffer must be recording, and no pending one may use the descriptors. `resources`
    /// must be as large as the plan was told, and stay alive until the commands have finished.
    pub unsafe fn record(
        &mut self,
        plan: &Plan,
        pipelines: &Pipelines,
        resources: &Resources,
    ) -> Result<()> {
        let (device, commands) = (self.device, self.commands);
        let (mut sets, mut overflow_offset, mut bound) = (0.., 0, None);
        for command in [&Command::Barrier].into_iter().chain(&plan.commands) {
            match command {
                // SAFETY: the command buffer is recording.
                Command::Barrier => unsafe { self.barrier(STAGES, READS | WRITES) },
                Command::Fill { to, word } => {
                    let to = resources.range(Some(to));
                    // SAFETY: the planner fills whole words inside a slot.
                    unsafe {
                        device.cmd_fill_buffer(commands, to.buffer, to.offset, to.range, *word)
                    };
                }
                Command::Copy { from, to, regions } => {
                    let (from, to) = (resources.block(from), resources.block(to));
                    let regions: Vec<_> = (regions.iter())
                        .map(|region| vk::BufferCopy {
                            src_offset: from.offset + region.from,
                            dst_offset: to.offset + region.to,
                            size: region.size,
                        })
                        .collect();
                    // SAFETY: the planner's regions are not empty, lie inside their slots, and write no
                    // byte that another reads or writes.
                    unsafe { device.cmd_copy_buffer(commands, from.buffer, to.buffer, &regions) };
                }
                Command::Dispatch(dispatch) => {
                    let [a, b, c, d] =
                        dispatch.bindings.map(|binding| resources.range(binding.as_ref()));
                    let buffers =
                        [a, b, c, d, range(&resources.overflow, overflow_offset, OVERFLOW_BYTES)];
                    overflow_offset += overflow_stride(dispatch) as u64;
                    let mut pushed = [0; PUSHED_WORDS];
                    pushed.iter_mut().zip(&dispatch.parameters).for_each(|(to, from)| *to = *from);
                    let (point, stage) =
                        (vk::PipelineBindPoint::COMPUTE, vk::ShaderStageFlags::COMPUTE);
                    // SAFETY: each dispatch has a set of its own. The planner keeps bindings and workgroup
                    // counts within the device's limits, and a kernel's accesses within its bindings.
                    unsafe {
                        if bound.replace(dispatch.kernel) != Some(dispatch.kernel) {
                            device.cmd_bind_pipeline(
                                commands,
                                point,
                                pipelines.get(&dispatch.kernel)?,
                            );
                        }
                        let set = self.descriptors.write(
                            sets.next().unwrap_or_default(),
                            pipelines.set_layout,
                            &buffers,
                        )?;
                        device.cmd_bind_descriptor_sets(
                            commands,
                            point,
                            pipelines.layout,
                            0,
                            &[set],
                            &[],
                        );
                        device.cmd_push_constants(
                            commands,
                            pipelines.layout,
                            stage,
                            0,
                            bytemuck::bytes_of(&pushed),
                        );
                        device.cmd_dispatch(
                            commands,
                            dispatch.workgroups[0],
                            dispatch.workgroups[1],
                            1,
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes earlier writes visible to the host. Waiting on a fence alone does not.
    ///
    /// # Safety
    /// The command buffer must be recording.
    pub unsafe fn release_to_host(&self) {
        // SAFETY: as the caller promises.
        unsafe { self.barrier(vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ) };
    }

    /// # Safety
    /// The command buffer must be recording.
    unsafe fn barrier(&self, before: vk::PipelineStageFlags, access: vk::AccessFlags) {
        let memory = [vk::MemoryBarrier::default().src_access_mask(WRITES).dst_access_mask(access)];
        let flags = vk::DependencyFlags::empty();
        // SAFETY: as the caller promises; a compute queue supports these stages.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.commands,
                STAGES,
                before,
                flags,
                &memory,
                &[],
                &[],
            )
        };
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
