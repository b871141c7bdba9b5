//! A program's runs: command buffers of ours that are submitted many times, or the host's.

use std::sync::Arc;

use ash::vk;

use super::command_buffer::CommandBuffer;
use super::recorder::Recorder;
use super::runtime::Progress;
use super::workspace::Workspace;
use super::{BoundPlan, Recording, Resources, Runtime, Ticket, WorkspaceSize};
use crate::types::Result;

struct Replay {
    commands: Arc<CommandBuffer>,
    /// Names the plan and the resources that the commands are for.
    key: Option<u64>,
}

/// The most recently run comes last in each list, and a list grows only if none of it is idle.
#[derive(Default)]
pub struct Replays {
    own: Vec<Replay>,
    for_host: Vec<Arc<Workspace>>,
    /// What each workspace has room for, so that it can serve any of the program's plans.
    pub reserved: WorkspaceSize,
}

impl Replays {
    /// Runs a plan, without recording it if an idle command buffer has the same `key`. One key must
    /// always stand for the same plan, buffers and scratch.
    pub fn submit(
        &mut self,
        runtime: &Runtime,
        key: u64,
        bound: BoundPlan,
        variables: &[&[u8]],
    ) -> Result<Ticket> {
        runtime.queue.retire()?;
        let (mut commands, recorded) = match self.take_idle(key) {
            Some(idle) => idle,
            None => (runtime.queue.spare_command_buffer()?, None),
        };
        if recorded != Some(key) {
            let reusable = vk::CommandBufferUsageFlags::empty();
            runtime.record(&mut commands, bound, &self.reserved, reusable)?;
        }
        let results = commands.workspace.load(bound.plan, variables.iter().copied());
        commands.reset_fence()?;
        let commands = Arc::new(commands);
        let serial = runtime.queue.submit(commands.clone(), bound.resources.clone())?;
        self.own.push(Replay { commands, key: Some(key) });
        Ok(Ticket { progress: Progress::Serial(serial), results })
    }

    /// Records a plan into the host's command buffer. All that can fail comes before the first command.
    ///
    /// # Safety
    /// As for [`Program::record`](crate::Program::record), and the plan's kernels must be compiled.
    pub unsafe fn record(
        &mut self,
        runtime: &Runtime,
        Recording { commands, frame, adds_barriers }: Recording,
        bound: BoundPlan,
        variables: &[&[u8]],
    ) -> Result<Ticket> {
        runtime.device.check_alive()?;
        let idle = self.for_host.iter().enumerate().filter(|(_, own)| Arc::strong_count(own) == 1);
        let idle = idle.min_by_key(|(_, own)| own.holds_results()).map(|(at, _)| at);
        let new = || Arc::new(Workspace::new(&runtime.device));
        let mut shared = idle.map_or_else(new, |at| self.for_host.remove(at));
        let workspace = Arc::get_mut(&mut shared).expect("only this list had it");
        workspace.prepare_for(runtime, bound, &self.reserved)?;
        let results = workspace.load(bound.plan, variables.iter().copied());
        // SAFETY: as the caller promises, and the runtime holds the rest until the frame is finished.
        unsafe { Recorder::new(runtime, commands, bound, workspace) }.record(adds_barriers)?;
        runtime.frames.hold(frame, shared.clone(), bound.resources.clone());
        self.for_host.push(shared);
        Ok(Ticket { progress: Progress::HostFrame(frame), results })
    }

    /// Makes sure of `count` workspaces for each way that the context can run a program, and gives
    /// each idle one the room that is reserved.
    pub fn reserve(
        &mut self,
        runtime: &Runtime,
        resources: &Resources,
        count: usize,
    ) -> Result<()> {
        runtime.queue.retire()?;
        while runtime.queue.exists() && self.own.len() < count {
            let commands = Arc::new(runtime.queue.spare_command_buffer()?);
            self.own.insert(0, Replay { commands, key: None });
        }
        while runtime.is_guest() && self.for_host.len() < count {
            self.for_host.insert(0, Arc::new(Workspace::new(&runtime.device)));
        }
        let own = self.own.iter_mut().filter_map(|Replay { commands, key }| {
            let workspace = &mut Arc::get_mut(commands)?.workspace;
            *key = key.filter(|_| workspace.has_blocks_for(self.reserved));
            Some(workspace)
        });
        own.chain(self.for_host.iter_mut().filter_map(Arc::get_mut))
            .try_for_each(|workspace| workspace.make_room(runtime, self.reserved, resources))
    }

    /// Work in flight keeps its own.
    pub fn release(&mut self, runtime: &Runtime) -> Result<()> {
        self.own.clear();
        self.for_host.clear();
        runtime.release_memory()
    }

    /// The idle command buffer that suits best: one with this key, or else the oldest.
    fn take_idle(&mut self, key: u64) -> Option<(CommandBuffer, Option<u64>)> {
        let idle =
            self.own.iter().enumerate().filter(|(_, own)| Arc::strong_count(&own.commands) == 1);
        let (at, _) = idle.min_by_key(|(_, own)| {
            (own.key != Some(key), own.commands.workspace.holds_results())
        })?;
        let Replay { commands, key } = self.own.remove(at);
        Some((Arc::into_inner(commands)?, key))
    }
}
