//! A program's runs: command buffers of ours that are submitted many times, or the host's.

use std::sync::{Arc, Mutex};

use ash::vk;

use super::command_buffer::CommandBuffer;
use super::recorder::Recorder;
use super::recycled::Recycled;
use super::runtime::Progress;
use super::workspace::Workspace;
use super::{BoundPlan, Recording, Resources, Runtime, Ticket, WorkspaceSize, lock};
use crate::types::Result;

/// So many runs in flight get staging memory for any lengths, and so need not allocate again. Each further one
/// takes only what it needs, unless that saves less than [`NEGLIGIBLE_BYTES`].
const USUAL_RUNS: usize = 4;
const NEGLIGIBLE_BYTES: u64 = 256 << 10;

#[derive(Default)]
struct State {
    /// Each with the id of the plan that it was recorded for.
    own: Recycled<CommandBuffer, Option<u64>>,
    for_host: Recycled<Workspace, ()>,
    /// What any of the program's plans may need.
    reserved: WorkspaceSize,
    reserved_runs: usize,
}

impl State {
    fn is_usual(&self, in_flight: usize) -> bool {
        in_flight < self.reserved_runs.max(USUAL_RUNS)
            || self.reserved.largest_block() <= NEGLIGIBLE_BYTES
    }

    /// The room to make in a workspace, if `count` others are in flight.
    fn room(&self, count: usize) -> WorkspaceSize {
        if self.is_usual(count) {
            self.reserved
        } else {
            self.reserved.with_staging_of(WorkspaceSize::default())
        }
    }
}

/// Its lock is never held while a run is recorded or submitted.
#[derive(Default)]
pub struct Replays(Mutex<State>);

impl Replays {
    /// The runtime takes back the memory of its idle runs when an allocation would fail.
    pub fn new(runtime: &Runtime) -> Arc<Self> {
        let (replays, all) = (Arc::default(), &mut *lock(&runtime.programs));
        if all.len() == all.capacity() {
            all.retain(|other| other.strong_count() > 0);
        }
        all.push(Arc::downgrade(&replays));
        replays
    }

    /// Runs a plan, without recording it if an idle command buffer has the same `id`. One id must always stand for
    /// the same plan, buffers and scratch.
    pub fn submit(
        &self,
        runtime: &Runtime,
        id: u64,
        bound: BoundPlan,
        variables: &[&[u8]],
    ) -> Result<Ticket> {
        runtime.wait_for_room()?;
        let (idle, room) = {
            let state = &mut *lock(&self.0);
            let (reserved, room) = (state.reserved, state.room(state.own.count_in_flight()));
            let cost = |CommandBuffer { workspace, .. }: &CommandBuffer, recorded: &Option<u64>| {
                (
                    !workspace.has_blocks_for(reserved),
                    *recorded != Some(id),
                    workspace.holds_results(),
                )
            };
            (state.own.take(cost), room)
        };
        let (mut commands, recorded) =
            idle.map_or_else(|| Ok((runtime.queue.spare_command_buffer()?, None)), Ok)?;
        if recorded != Some(id) {
            runtime.record(&mut commands, bound, &room, vk::CommandBufferUsageFlags::empty())?;
        }
        let results = commands.workspace.load(bound, variables.iter().copied())?;
        commands.reset_fence()?;
        let commands = Arc::new(commands);
        let serial = runtime.submit_recorded(&commands, bound.resources)?;
        lock(&self.0).own.add_in_flight(commands, Some(id));
        Ok(Ticket { progress: Progress::Serial(serial), results })
    }

    /// Records a plan into the host's command buffer. All that can fail comes before the first command.
    ///
    /// # Safety
    /// As for [`Program::record`](crate::Program::record), and the plan's kernels must be compiled.
    pub unsafe fn record(
        &self,
        runtime: &Runtime,
        Recording { commands, frame, adds_barriers }: Recording,
        bound: BoundPlan,
        variables: &[&[u8]],
    ) -> Result<Ticket> {
        runtime.device.check_alive()?;
        let (idle, room) = {
            let state = &mut *lock(&self.0);
            let (reserved, room) = (state.reserved, state.room(state.for_host.count_in_flight()));
            (
                state.for_host.take(|own, ()| (!own.has_blocks_for(reserved), own.holds_results())),
                room,
            )
        };
        let mut workspace = idle.map_or_else(|| Workspace::new(&runtime.device), |(own, ())| own);
        workspace.prepare_for(runtime, bound, &room)?;
        let results = workspace.load(bound, variables.iter().copied())?;
        // SAFETY: as the caller promises, and the runtime holds the rest until the frame is finished.
        unsafe { Recorder::new(runtime, commands, bound, &mut workspace) }.record(adds_barriers)?;
        let workspace = Arc::new(workspace);
        runtime.frames.hold(frame, workspace.clone(), bound.resources.clone());
        lock(&self.0).for_host.add_in_flight(workspace, ());
        Ok(Ticket { progress: Progress::HostFrame(frame), results })
    }

    /// Whether the next run gets staging memory for any lengths. One that is recorded for a host may always be denied it,
    /// so that the host is told of the same plan that it then records.
    pub fn has_room_for_any(&self, runtime: &Runtime) -> bool {
        let state = &mut *lock(&self.0);
        let in_flight = if runtime.is_guest() { usize::MAX } else { state.own.count_in_flight() };
        state.is_usual(in_flight)
    }

    /// Makes later workspaces large enough for a plan of this size too.
    pub fn expect(&self, size: WorkspaceSize) {
        let reserved = &mut lock(&self.0).reserved;
        *reserved = reserved.max(size);
    }

    /// Makes sure of `count` workspaces for each way that the context can run a program, and gives the idle ones
    /// their room.
    pub fn reserve(&self, runtime: &Runtime, resources: &Resources, count: usize) -> Result<()> {
        runtime.queue.retire()?;
        let state = &mut *lock(&self.0);
        state.reserved_runs = state.reserved_runs.max(count);
        while runtime.queue.exists() && state.own.len() < count {
            state.own.add_idle(runtime.queue.spare_command_buffer()?, None);
        }
        while runtime.is_guest() && state.for_host.len() < count {
            state.for_host.add_idle(Workspace::new(&runtime.device), ());
        }
        let rooms: Vec<_> =
            (0..state.own.len().max(state.for_host.len())).map(|at| state.room(at)).collect();
        for ((CommandBuffer { workspace, .. }, recorded), &room) in state.own.idle().zip(&rooms) {
            *recorded = recorded.filter(|_| workspace.has_blocks_for(room));
            workspace.make_room(runtime, room, resources)?;
        }
        state
            .for_host
            .idle()
            .zip(rooms)
            .try_for_each(|((own, ()), room)| own.make_room(runtime, room, resources))
    }

    /// Work in flight keeps its own.
    pub fn release(&self, runtime: &Runtime) -> Result<()> {
        let mut state = lock(&self.0);
        (state.own, state.for_host) = Default::default();
        drop(state);
        runtime.release_memory()
    }

    /// Gives back the memory of idle runs. It does nothing during `reserve`, which may be what ran out of memory.
    pub(super) fn release_idle_memory(&self) {
        let Ok(mut state) = self.0.try_lock() else { return };
        let release = |workspace: &mut Workspace| {
            // If the heap is full too, the results keep their block.
            _ = workspace.evict_results();
            workspace.release_memory();
        };
        for (commands, recorded) in state.own.idle() {
            release(&mut commands.workspace);
            *recorded = None;
        }
        state.for_host.idle().for_each(|(own, ())| release(own));
    }
}
