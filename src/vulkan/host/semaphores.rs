//! A host's timeline semaphores.

use ash::vk;

/// The host's timeline semaphores that one submission waits on and signals.
///
/// They need a context that was lent a queue, with [`Features::timeline_semaphores`](crate::Features::timeline_semaphores).
/// See [`Batch::submit_with`](crate::Batch::submit_with) and [`Arguments::semaphores`](crate::Arguments::semaphores).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Semaphores {
    pub(crate) waits: (Vec<vk::Semaphore>, Vec<u64>),
    pub(crate) signals: (Vec<vk::Semaphore>, Vec<u64>),
}

impl Semaphores {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Holds back the submission, and all that follow it on the queue, until the semaphore reaches `value`.
    ///
    /// # Safety
    /// It must be a timeline semaphore of the context's device, alive until each submission that is given this has
    /// finished. Something must bring it to `value`, or waits and the context's drop never end.
    pub unsafe fn wait(mut self, semaphore: vk::Semaphore, value: u64) -> Self {
        self.waits.extend([(semaphore, value)]);
        self
    }

    /// Sets the semaphore to `value` once the submission has finished.
    ///
    /// # Safety
    /// It must be a timeline semaphore of the context's device, alive until each submission that is given this has
    /// finished, and then still below `value`.
    pub unsafe fn signal(mut self, semaphore: vk::Semaphore, value: u64) -> Self {
        self.signals.extend([(semaphore, value)]);
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waits.0.is_empty() && self.signals.0.is_empty()
    }
}
