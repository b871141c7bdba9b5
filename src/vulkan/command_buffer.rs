//! A command buffer of ours, with its fence and its workspace.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::workspace::Workspace;
use super::{Device, VkResultExt};
use crate::types::Result;

/// Each has a command pool of its own, so threads record side by side. The queue holds a pending
/// command buffer through an `Arc`, so `&mut` shows that it is not pending.
pub struct CommandBuffer {
    pub commands: vk::CommandBuffer,
    pub fence: vk::Fence,
    pub workspace: Workspace,
    pool: vk::CommandPool,
    device: Arc<Device>,
}

impl CommandBuffer {
    pub fn new(device: &Arc<Device>, family: u32) -> Result<Self> {
        let (pool, commands, fence) = Default::default();
        let workspace = Workspace::new(device);
        let mut own = Self { pool, commands, fence, workspace, device: device.clone() };
        let device = &device.raw;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        // SAFETY: the device is alive and has a queue of this family.
        unsafe {
            own.pool = device.create_command_pool(&info, None).context("vkCreateCommandPool")?;
            let info = vk::CommandBufferAllocateInfo::default().command_buffer_count(1);
            let allocated = device.allocate_command_buffers(&info.command_pool(own.pool));
            own.commands = allocated.context("vkAllocateCommandBuffers")?[0];
            own.fence = device.create_fence(&Default::default(), None).context("vkCreateFence")?;
        }
        Ok(own)
    }

    /// Resets the command buffer, and fills it by calling `record`.
    pub fn record(
        &mut self,
        flags: vk::CommandBufferUsageFlags,
        record: impl FnOnce(vk::CommandBuffer, &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let (device, info) = (&self.device.raw, vk::CommandBufferBeginInfo::default().flags(flags));
        // SAFETY: the command buffer is not pending, and its pool is this thread's alone.
        unsafe {
            device
                .reset_command_pool(self.pool, Default::default())
                .context("vkResetCommandPool")?;
            device.begin_command_buffer(self.commands, &info).context("vkBeginCommandBuffer")?;
            record(self.commands, &mut self.workspace)?;
            device.end_command_buffer(self.commands).context("vkEndCommandBuffer")
        }
    }

    pub fn reset_fence(&mut self) -> Result<()> {
        // SAFETY: the command buffer is not pending, and nobody waits for it.
        unsafe { self.device.raw.reset_fences(&[self.fence]) }.context("vkResetFences")
    }

    pub fn is_finished(&self) -> Result<bool> {
        // SAFETY: the fence is reset only through `&mut self`, so not during this call.
        let status = unsafe { self.device.raw.get_fence_status(self.fence) };
        self.device.noting_loss(status.context("vkGetFenceStatus"))
    }

    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the fence is reset only through `&mut self`, so not during this wait.
        let wait = || unsafe { self.device.raw.wait_for_fences(&[self.fence], true, nanoseconds) };
        let waited = loop {
            match wait() {
                // Some drivers end even an endless wait.
                Err(vk::Result::TIMEOUT) if nanoseconds == u64::MAX => {}
                Err(vk::Result::TIMEOUT) => return Ok(false),
                waited => break waited,
            }
        };
        self.device.noting_loss(waited.context("vkWaitForFences").map(|()| true))
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        // SAFETY: the queue holds a command buffer until it has finished. Null handles are ignored.
        unsafe {
            self.device.raw.destroy_fence(self.fence, None);
            self.device.raw.destroy_command_pool(self.pool, None);
        }
    }
}
