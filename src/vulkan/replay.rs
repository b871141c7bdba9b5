//! Command buffers that are recorded once and submitted many times.

use std::sync::Arc;

use ash::vk;

use super::frame::Frame;
use super::recorder::Bound;
use super::runtime::{Runtime, Ticket};
use super::workspace::Needs;
use crate::Result;

struct Recording {
    frame: Arc<Frame>,
    /// Names the plan and the resources that the commands are for.
    key: Option<u64>,
}

/// A program's recordings, with the most recently run last. There is a new one only if none is idle.
#[derive(Default)]
pub struct Replays {
    recordings: Vec<Recording>,
    /// What each workspace has room for, so that it can serve any of the program's plans.
    pub reserved: Needs,
}

impl Replays {
    /// Runs a plan, without recording it if an idle recording has the same `key`. One key must always
    /// stand for the same plan, buffers and scratch.
    pub fn submit<'a>(
        &mut self,
        runtime: &Runtime,
        key: u64,
        bound: Bound,
        variables: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Ticket> {
        runtime.queue.retire()?;
        let (mut frame, recorded) = match self.take_idle(key) {
            Some(idle) => idle,
            None => (runtime.queue.spare_frame()?, None),
        };
        if recorded != Some(key) {
            runtime.record(
                &mut frame,
                bound,
                self.reserved,
                vk::CommandBufferUsageFlags::empty(),
            )?;
        }
        let results = frame.workspace.load(bound.plan, variables);
        frame.reset_fence()?;
        let frame = Arc::new(frame);
        let serial = runtime.queue.submit(frame.clone(), bound.resources.clone())?;
        self.recordings.push(Recording { frame, key: Some(key) });
        Ok(Ticket { serial, results })
    }

    /// Makes sure of `count` recordings, each with all the objects that `bound` needs.
    pub fn reserve(&mut self, runtime: &Runtime, bound: Bound, count: usize) -> Result<()> {
        while self.recordings.len() < count {
            let mut frame = runtime.queue.spare_frame()?;
            runtime.record(
                &mut frame,
                bound,
                self.reserved,
                vk::CommandBufferUsageFlags::empty(),
            )?;
            self.recordings.insert(0, Recording { frame: Arc::new(frame), key: None });
        }
        Ok(())
    }

    /// The idle recording that suits best: one with this key, or else the oldest.
    fn take_idle(&mut self, key: u64) -> Option<(Frame, Option<u64>)> {
        let idle =
            self.recordings.iter().enumerate().filter(|(_, it)| Arc::strong_count(&it.frame) == 1);
        let (at, _) =
            idle.min_by_key(|(_, it)| (it.key != Some(key), it.frame.workspace.holds_results()))?;
        let Recording { frame, key } = self.recordings.remove(at);
        Some((Arc::into_inner(frame)?, key))
    }
}
