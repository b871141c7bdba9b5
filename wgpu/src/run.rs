//! A run that has been submitted.

use restride::Submission;

use crate::Result;
use crate::wgpu::{self, PollType};

/// One run of a [`Program`](crate::Program). Dropping it neither cancels the work nor waits for it.
#[derive(Debug)]
pub struct Run {
    pub(crate) submission: Submission,
    pub(crate) index: wgpu::SubmissionIndex,
    pub(crate) device: wgpu::Device,
}

impl Run {
    /// Blocks until the run has finished, and gives its downloads and timings. It fails as [`Submission::wait`] does.
    ///
    /// Do not call it from a callback of wgpu's, since it waits for one.
    pub fn wait(&self) -> Result<&Submission> {
        let mut submission_index = Some(self.index.clone());
        loop {
            // Waiting again is rare: another thread is still submitting an earlier run, or is running the callbacks.
            self.device.poll(PollType::Wait {
                submission_index: submission_index.take(),
                timeout: None,
            })?;
            if self.submission.poll()? {
                return Ok(&self.submission);
            }
            std::thread::yield_now();
        }
    }

    /// The same without blocking: `None` until the run has finished.
    pub fn poll(&self) -> Result<Option<&Submission>> {
        self.device.poll(PollType::Poll)?;
        Ok(self.submission.poll()?.then_some(&self.submission))
    }

    /// wgpu's index of the submission that the run is in.
    pub fn submission_index(&self) -> wgpu::SubmissionIndex {
        self.index.clone()
    }
}
