//! Keeps alive what a recorded run uses, until the host says that its frame has finished.

use std::sync::{Arc, Mutex};

use super::workspace::Workspace;
use super::{Resources, lock};

#[derive(Default)]
pub struct HostFrames(Mutex<State>);

#[derive(Default)]
struct State {
    finished: Option<u64>,
    pending: Vec<(u64, Arc<Workspace>, Resources)>,
}

impl HostFrames {
    /// The last frame that has finished.
    pub fn finished(&self) -> Option<u64> {
        lock(&self.0).finished
    }

    pub(super) fn hold(&self, frame: u64, workspace: Arc<Workspace>, resources: Resources) {
        lock(&self.0).pending.push((frame, workspace, resources));
    }

    /// # Safety
    /// No commands of this frame or an earlier one may be pending, or be submitted later.
    pub unsafe fn finish(&self, frame: u64) {
        let mut state = lock(&self.0);
        state.finished = state.finished.max(Some(frame));
        state.pending.retain(|&(other, ..)| other > frame);
    }
}
