//! Tells restride which runs have finished. Each run is one of its frames.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::wgpu;

/// wgpu's queue holds this through its callbacks, so it must not hold the queue.
pub struct Frames {
    context: restride::Context,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    next: u64,
    /// Threads may submit their frames out of order.
    unfinished: BTreeSet<u64>,
}

/// A frame that may yet be submitted. After it is dropped, it finishes with the work that the queue then has.
pub struct OpenFrame<'a> {
    pub number: u64,
    frames: &'a Arc<Frames>,
    queue: &'a wgpu::Queue,
}

impl Frames {
    pub fn new(context: restride::Context) -> Arc<Self> {
        Arc::new(Self { context, state: Mutex::default() })
    }

    /// The frame's commands must go to `queue` before the result is dropped, or never.
    pub fn open<'a>(self: &'a Arc<Self>, queue: &'a wgpu::Queue) -> OpenFrame<'a> {
        let mut state = self.state();
        let number = state.next;
        state.next += 1;
        state.unfinished.insert(number);
        OpenFrame { number, frames: self, queue }
    }

    fn finish(&self, number: u64) {
        let mut state = self.state();
        state.unfinished.remove(&number);
        let first_unfinished = state.unfinished.first().copied().unwrap_or(state.next);
        if let Some(last_finished) = first_unfinished.checked_sub(1) {
            // SAFETY: for each frame up to this, wgpu has finished all that was submitted while it was open.
            unsafe { self.context.finish_frame(last_finished) };
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for OpenFrame<'_> {
    fn drop(&mut self) {
        // The callback also keeps restride's context alive for the work.
        let (frames, number) = (self.frames.clone(), self.number);
        self.queue.on_submitted_work_done(move || frames.finish(number));
    }
}
