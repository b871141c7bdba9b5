//! A command buffer of ours, with its fence and its workspace.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::Named;
use super::device::Device;
use super::workspace::Workspace;
use crate::Result;

/// Each has a command pool of its own, so threads record side by side. The queue holds a pending
/// frame through an `Arc`, so `&mut` shows that it is not pending.
pub struct Frame {
    pub commands: vk::CommandBuffer,
    pub fence: vk::Fence,
    pub workspace: Workspace,
    pool: vk::CommandPool,
    device: Arc<Device>,
}

impl Frame {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let (pool, commands, fence) = Default::default();
        let mut frame = Self {
            pool,
            commands,
            fence,
            workspace: Workspace::new(device),
            device: device.clone(),
        };
        let info =
            vk::CommandPoolCreateInfo::default().queue_family_index(device.adapter.queue_family);
        // SAFETY: the device is alive and has a queue of this family.
        unsafe {
            frame.pool = device.raw.create_command_pool(&info, None).of("vkCreateCommandPool")?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(frame.pool)
                .command_buffer_count(1);
            frame.commands =
                device.raw.allocate_command_buffers(&info).of("vkAllocateCommandBuffers")?[0];
            frame.fence = device
                .raw
                .create_fence(&vk::FenceCreateInfo::default(), None)
                .of("vkCreateFence")?;
        }
        Ok(frame)
    }

    /// Replaces the commands with those that `record` writes into the recording buffer.
    pub fn record(
        &mut self,
        flags: vk::CommandBufferUsageFlags,
        record: impl FnOnce(vk::CommandBuffer, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let (device, info) = (&self.device.raw, vk::CommandBufferBeginInfo::default().flags(flags));
        // SAFETY: the frame is not pending, and its pool is this thread's alone.
        unsafe {
            device
                .reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())
                .of("vkResetCommandPool")?;
            device.begin_command_buffer(self.commands, &info).of("vkBeginCommandBuffer")?;
            record(self.commands, &mut self.workspace)?;
            device.end_command_buffer(self.commands).of("vkEndCommandBuffer")
        }
    }

    pub fn reset_fence(&mut self) -> Result<()> {
        // SAFETY: the frame is not pending, and nobody waits for it.
        unsafe { self.device.raw.reset_fences(&[self.fence]) }.of("vkResetFences")
    }

    pub fn is_finished(&self) -> Result<bool> {
        // SAFETY: the fence is reset only through `&mut self`, so not during this call.
        let status = unsafe { self.device.raw.get_fence_status(self.fence) };
        self.device.noting_loss(status.of("vkGetFenceStatus"))
    }

    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the fence is reset only through `&mut self`, so not during this wait.
        let wait = || unsafe { self.device.raw.wait_for_fences(&[self.fence], true, nanoseconds) };
        loop {
            match wait() {
                // Some drivers end even an endless wait.
                Err(vk::Result::TIMEOUT) if nanoseconds == u64::MAX => {}
                Err(vk::Result::TIMEOUT) => return Ok(false),
                waited => {
                    return self.device.noting_loss(waited.of("vkWaitForFences").map(|()| true));
                }
            }
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: the queue holds a frame until it has finished. Null handles are ignored.
        unsafe {
            self.device.raw.destroy_fence(self.fence, None);
            self.device.raw.destroy_command_pool(self.pool, None);
        }
    }
}
