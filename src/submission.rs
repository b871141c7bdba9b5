//! A batch that the device is working on.

use std::fmt;
use std::time::Duration;

use crate::plan::Check;
use crate::vulkan::Ticket;
use crate::{Context, Result, Stats};

/// A submitted batch. Dropping it neither cancels the work nor waits for it.
#[must_use = "only a wait or a poll reports an index out of range"]
pub struct Submission {
    pub(crate) context: Context,
    pub(crate) ticket: Ticket,
    pub(crate) checks: Vec<Check>,
    pub(crate) stats: Stats,
}

impl Submission {
    /// Blocks until the batch has finished.
    ///
    /// Gives [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange) for the earliest op with
    /// [`Bounds::Error`](crate::Bounds::Error) that met a bad index. The outputs are complete even then.
    pub fn wait(&self) -> Result<()> {
        while !self.wait_timeout(Duration::MAX)? {}
        Ok(())
    }

    /// Whether the batch has finished, without blocking. Fails as [`wait`](Self::wait) does.
    pub fn poll(&self) -> Result<bool> {
        self.wait_timeout(Duration::ZERO)
    }

    /// Whether the batch finished within `timeout`. Fails as [`wait`](Self::wait) does.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        let Some(verdicts) = self.context.runtime.wait(&self.ticket, timeout)? else {
            return Ok(false);
        };
        let error =
            self.checks.iter().zip(verdicts).find_map(|(check, verdict)| check.error(verdict));
        error.map_or(Ok(true), Err)
    }

    /// What the batch was planned into.
    pub fn stats(&self) -> Stats {
        self.stats
    }
}

impl fmt::Debug for Submission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission").field("stats", &self.stats).finish_non_exhaustive()
    }
}
