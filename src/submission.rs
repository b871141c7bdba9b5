//! A batch, or one run of a program, that the device is working on.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::plan::{Report, Step};
use crate::spec::Spec;
use crate::tensor::zeroed;
use crate::vulkan::Ticket;
use crate::{Context, Download, Element, Error, Fault, Result, Stats};

/// The device's time for one pass over memory, or for one of your kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The number and the name of each step that is fused into it. A plain copy has none.
    pub steps: Vec<(usize, &'static str)>,
    /// From the end of the work before it to its own end.
    pub duration: Duration,
}

/// A submitted batch, or one run of a program. Dropping it neither cancels the work nor waits for it.
#[must_use = "only a wait or a poll reports an index out of range"]
pub struct Submission {
    pub(crate) context: Context,
    pub(crate) batch: u64,
    pub(crate) ticket: Ticket,
    pub(crate) report: Arc<Report>,
}

impl Submission {
    /// Blocks until the batch has finished. A run in a host's command buffer cannot be waited for, so
    /// until its frame is finished that gives [`Error::FrameNotFinished`].
    ///
    /// Gives [`Error::IndexOutOfRange`] for the earliest op with
    /// [`Bounds::Error`](crate::Bounds::Error) that met a bad index. The outputs are complete even then.
    pub fn wait(&self) -> Result<()> {
        self.context.runtime.finish(&self.ticket, |outbox| self.report.verdict(outbox))?
    }

    /// Whether the batch has finished, without blocking. Fails as [`wait`](Self::wait) does.
    pub fn poll(&self) -> Result<bool> {
        self.wait_timeout(Duration::ZERO)
    }

    /// Whether the batch finished within `timeout`. Fails as [`wait`](Self::wait) does.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        let verdict = self
            .context
            .runtime
            .wait(&self.ticket, timeout, |outbox| self.report.verdict(outbox))?;
        Ok(verdict.transpose()?.is_some())
    }

    /// The data of a download: row-major if it is dense, and its storage if it is packed.
    ///
    /// It blocks only if the batch has not finished, and fails as [`wait`](Self::wait) does.
    pub fn to_vec<T: Element>(&self, download: Download) -> Result<Vec<T>> {
        let dtype = self.find(download)?.0.dtype;
        Fault::check_type("T", T::DTYPE, dtype).map_err(|fault| fault.in_op("download"))?;
        Ok(self.read::<T::Raw>(download)?.into_iter().map(T::from_raw).collect())
    }

    /// The same as [`to_vec`](Self::to_vec), as little-endian bytes.
    pub fn to_bytes(&self, download: Download) -> Result<Vec<u8>> {
        self.read(download)
    }

    /// The logical shape of a download, at this run's lengths.
    pub fn shape(&self, download: Download) -> Result<&[usize]> {
        Ok(&self.find(download)?.0.shape)
    }

    /// Waits for the batch, and gives the device's time for each part of it, in order. There are none
    /// without [`Batch::set_timestamps`](crate::Batch::set_timestamps).
    pub fn timings(&self) -> Result<Vec<Timing>> {
        let Some(clock) = self.context.runtime.clock() else { return Ok(Vec::new()) };
        let ticks: Vec<u64> = self.context.runtime.finish(&self.ticket, |outbox| {
            bytemuck::pod_collect_to_vec(part(outbox, &self.report.timestamps))
        })?;
        let timing = |(steps, ticks): (&Vec<Step>, &[u64])| Timing {
            steps: steps.iter().map(|step| (step.index, step.op)).collect(),
            duration: clock(ticks[0], ticks[1]),
        };
        Ok(self.report.timed.iter().zip(ticks.windows(2)).map(timing).collect())
    }

    /// What the batch was planned into.
    pub fn stats(&self) -> Stats {
        self.report.stats
    }

    fn find(&self, download: Download) -> Result<&(Spec, Range<u64>)> {
        let found =
            self.report.downloads.get(download.index).filter(|_| download.batch == self.batch);
        found.ok_or(Error::Invalid { op: "download", fault: Fault::ForeignValue })
    }

    fn read<T: bytemuck::Pod>(&self, download: Download) -> Result<Vec<T>> {
        let (spec, range) = self.find(download)?;
        let mut data = zeroed(spec)?;
        self.context.runtime.finish(&self.ticket, |outbox| {
            bytemuck::cast_slice_mut(&mut data).copy_from_slice(part(outbox, range));
            self.report.verdict(outbox)
        })??;
        Ok(data)
    }
}

fn part<'a>(outbox: &'a [u8], range: &Range<u64>) -> &'a [u8] {
    &outbox[range.start as usize..range.end as usize]
}

impl fmt::Debug for Submission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
