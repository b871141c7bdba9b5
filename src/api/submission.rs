//! A batch, or one run of a program, that the device is working on.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::{Context, Download};
use crate::api::tensor::{check_element, check_room, zeroed};
use crate::graph::Step;
use crate::plan::{Report, Stats};
use crate::types::{Element, Error, Fault, Result, Spec};
use crate::vulkan::Ticket;

/// The device's time for one pass over memory, or for one of your kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The number and the name of each step that is fused into it. A plain copy has none.
    pub steps: Vec<(usize, &'static str)>,
    /// From the end of the work before it to its own end. It is zero if the driver took no timestamp there.
    pub duration: Duration,
    /// The [name](crate::KernelOptions::name) of your kernel, if this is one that has a name.
    pub kernel: Option<String>,
}

/// A submitted batch, or one run of a program. Dropping it neither cancels the work nor waits for it.
#[must_use = "only a wait or a poll reports an index out of range"]
pub struct Submission {
    pub(crate) context: Context,
    pub(crate) batch: u64,
    pub(crate) ticket: Ticket,
    pub(crate) report: Arc<Report>,
    pub(crate) ignores_bad_indices: bool,
    /// The lengths that the host chose, if the report needs them.
    pub(crate) lengths: Vec<usize>,
    /// Each download at this run's lengths, and where it lies in the readback buffer.
    pub(crate) downloads: OnceLock<Vec<(Spec, Range<u64>)>>,
}

impl Submission {
    /// Blocks until the batch has finished. A run in a host's command buffer cannot be waited for, so
    /// until its frame is finished that gives [`Error::FrameNotFinished`].
    ///
    /// Gives [`Error::IndexOutOfRange`] for the earliest op with
    /// [`Bounds::Error`](crate::Bounds::Error) that met a bad index. The outputs are complete even then.
    pub fn wait(&self) -> Result<()> {
        self.context.runtime.finish(&self.ticket, |readback| self.verdict(readback))?
    }

    /// Whether the batch has finished, without blocking. Fails as [`wait`](Self::wait) does.
    pub fn poll(&self) -> Result<bool> {
        self.wait_timeout(Duration::ZERO)
    }

    /// Whether the batch finished within `timeout`. Fails as [`wait`](Self::wait) does.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        let verdict = |readback: &[u8]| self.verdict(readback);
        Ok(self.context.runtime.wait(&self.ticket, timeout, verdict)?.transpose()?.is_some())
    }

    /// The data of a download: row-major if it is dense, and its storage if it is packed.
    ///
    /// It blocks only if the batch has not finished, and fails as [`wait`](Self::wait) does.
    pub fn to_vec<T: Element>(&self, download: Download) -> Result<Vec<T>> {
        check_element::<T>(&self.find(download)?.0)?;
        self.read(download)
    }

    /// The same as [`to_vec`](Self::to_vec), as little-endian bytes.
    pub fn to_bytes(&self, download: Download) -> Result<Vec<u8>> {
        self.read(download)
    }

    /// The same as [`to_vec`](Self::to_vec), into a slice of exactly that length. If it fails, `data` is
    /// unchanged.
    pub fn read_into<T: Element>(&self, download: Download, data: &mut [T]) -> Result<()> {
        check_element::<T>(&self.find(download)?.0)?;
        self.copy_out(download, data)
    }

    /// The same as [`read_into`](Self::read_into), as little-endian bytes.
    pub fn read_bytes_into(&self, download: Download, data: &mut [u8]) -> Result<()> {
        self.copy_out(download, data)
    }

    /// The same submission, but its waits and reads never give [`Error::IndexOutOfRange`]. The data is then what
    /// [`Bounds::Skip`](crate::Bounds::Skip) gives, so one bad request in a batch does not lose the others.
    ///
    /// ```
    /// # use restride::{Bounds, GatherOptions};
    /// # let gpu = restride::Context::new()?;
    /// let (x, ids) = (gpu.upload(&[5, 6], [2])?, gpu.upload(&[1, 9], [2])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.gather(&x, &ids, 0, GatherOptions::new().bounds(Bounds::Error))?;
    /// let y = batch.download(y)?;
    /// let run = batch.submit()?;
    /// assert!(run.wait().is_err());
    /// assert_eq!(run.ignoring_bad_indices().to_vec::<i32>(y)?, [6, 0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn ignoring_bad_indices(&self) -> Self {
        let (context, ticket, report) =
            (self.context.clone(), self.ticket.clone(), self.report.clone());
        let (lengths, downloads) = (self.lengths.clone(), self.downloads.clone());
        Self {
            context,
            batch: self.batch,
            ticket,
            report,
            ignores_bad_indices: true,
            lengths,
            downloads,
        }
    }

    /// The logical shape of a download, at this run's lengths. If some of those are on the device, it waits for the run.
    pub fn shape(&self, download: Download) -> Result<&[usize]> {
        Ok(&self.find(download)?.0.shape)
    }

    /// Waits for the batch, and gives the device's time for each part of it, in order. There are none
    /// without [`Batch::set_timestamps`](crate::Batch::set_timestamps).
    pub fn timings(&self) -> Result<Vec<Timing>> {
        let Some(clock) = self.context.runtime.clock() else { return Ok(Vec::new()) };
        let ticks: Vec<u64> = self.context.runtime.finish(&self.ticket, |readback| {
            bytemuck::pod_collect_to_vec(part(readback, &self.report.timestamps))
        })?;
        let timing = |((steps, kernel), duration): (&(Vec<Step>, Option<Arc<str>>), _)| Timing {
            kernel: kernel.as_deref().map(str::to_owned),
            steps: steps.iter().map(|step| (step.index, step.op)).collect(),
            duration,
        };
        Ok(self.report.timed.iter().zip(clock.intervals(&ticks)).map(timing).collect())
    }

    /// What the batch was planned into.
    pub fn stats(&self) -> Stats {
        self.report.stats
    }

    fn verdict(&self, readback: &[u8]) -> Result<()> {
        if !self.ignores_bad_indices {
            self.report.verdict(readback)?;
        }
        self.report.late.verdict(&self.lengths, readback)
    }

    fn find(&self, download: Download) -> Result<&(Spec, Range<u64>)> {
        let found = self.downloads()?.get(download.index).filter(|_| download.batch == self.batch);
        found.ok_or(Error::Invalid { op: "download", fault: Fault::ForeignValue })
    }

    fn downloads(&self) -> Result<&[(Spec, Range<u64>)]> {
        let Report { downloads: at_bounds, late, .. } = &*self.report;
        if let Some(known) = self.downloads.get().or((!late.is_needed()).then_some(at_bounds)) {
            return Ok(known);
        }
        let shortened = |readback: &[u8]| {
            let mut all = at_bounds.clone();
            for (at, shape) in late.shapes(&self.lengths, readback) {
                let (spec, range) = &mut all[at];
                // A frame that was discarded may have left any lengths.
                spec.shape
                    .iter_mut()
                    .zip(shape)
                    .for_each(|(whole, live)| *whole = live.min(*whole));
                range.end = range.start + spec.storage_bytes();
            }
            all
        };
        let all = match late.loaded.is_empty() {
            true => shortened(&[]),
            false => self.context.runtime.finish(&self.ticket, shortened)?,
        };
        Ok(self.downloads.get_or_init(|| all))
    }

    fn read<T: Element>(&self, download: Download) -> Result<Vec<T>> {
        let mut data = zeroed(&self.find(download)?.0)?;
        self.copy_out(download, &mut data).map(|()| data)
    }

    fn copy_out<T: Element>(&self, download: Download, data: &mut [T]) -> Result<()> {
        let (spec, range) = self.find(download)?;
        self.context.runtime.finish(&self.ticket, |readback| {
            self.verdict(readback)?;
            check_room(data, spec)?;
            T::copy_from_bytes(data, part(readback, range));
            Ok(())
        })?
    }
}

fn part<'a>(readback: &'a [u8], range: &Range<u64>) -> &'a [u8] {
    &readback[range.start as usize..range.end as usize]
}

impl fmt::Debug for Submission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
