//! Runs that have been started.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use restride::{Stats, Submission};

use crate::batch::{Named, RestrideValue};
use crate::raw;
use crate::status::{Failure, RestrideStatus, destroy, give, guard, needed};

/// A submitted batch, or one run of a program.
pub struct RestrideSubmission(pub Submission, pub Arc<Named>);

/// Blocks until the run has finished, and reports a bad index. A recorded run gives
/// `RESTRIDE_NOT_READY` instead of blocking.
#[unsafe(no_mangle)]
pub extern "C" fn restride_submission_wait(
    submission: Option<&RestrideSubmission>,
) -> RestrideStatus {
    guard(|| Ok(needed(submission, "submission")?.0.wait()?))
}

/// Whether the run finished within the time, which may be 0. It fails as a wait does.
#[unsafe(no_mangle)]
pub extern "C" fn restride_submission_poll(
    submission: Option<&RestrideSubmission>,
    nanoseconds: u64,
    out: Option<&mut MaybeUninit<bool>>,
) -> RestrideStatus {
    give(out, || {
        Ok(needed(submission, "submission")?.0.wait_timeout(Duration::from_nanos(nanoseconds))?)
    })
}

/// Waits, and copies a download, which must have exactly `size` bytes at this run's lengths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_submission_read(
    submission: Option<&RestrideSubmission>,
    download: RestrideValue,
    data: *mut c_void,
    size: usize,
) -> RestrideStatus {
    guard(|| {
        let RestrideSubmission(submission, named) = needed(submission, "submission")?;
        // SAFETY: the caller has that much room.
        let data = unsafe { raw::bytes_mut(data, size) }?;
        Ok(submission.read_bytes_into(named.download(download)?, data)?)
    })
}

/// A second handle on the run, whose waits and reads never give `RESTRIDE_INDEX_OUT_OF_RANGE`. Its data is what
/// `RESTRIDE_BOUNDS_SKIP` gives.
#[unsafe(no_mangle)]
pub extern "C" fn restride_submission_ignoring_bad_indices(
    submission: Option<&RestrideSubmission>,
    out: Option<&mut MaybeUninit<Box<RestrideSubmission>>>,
) -> RestrideStatus {
    give(out, || {
        let RestrideSubmission(submission, named) = needed(submission, "submission")?;
        Ok(Box::new(RestrideSubmission(submission.ignoring_bad_indices(), named.clone())))
    })
}

/// Copies up to `capacity` lengths of a download's shape in this run. `rank` gets the number of all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_submission_shape(
    submission: Option<&RestrideSubmission>,
    download: RestrideValue,
    shape: *mut i64,
    capacity: usize,
    rank: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(rank, || {
        let RestrideSubmission(submission, named) = needed(submission, "submission")?;
        let lengths: Vec<_> =
            submission.shape(named.download(download)?)?.iter().map(|&it| it as i64).collect();
        // SAFETY: the caller has that much room.
        Ok(unsafe { raw::fill(shape, capacity, &lengths) })
    })
}

#[repr(C)]
pub struct RestrideStats {
    struct_size: usize,
    dispatches: u64,
    transfers: u64,
    barriers: u64,
    scratch_bytes: u64,
}

impl From<Stats> for RestrideStats {
    fn from(stats: Stats) -> Self {
        let [dispatches, transfers, barriers] =
            [stats.dispatches, stats.transfers, stats.barriers].map(|count| count as u64);
        Self { struct_size: 0, dispatches, transfers, barriers, scratch_bytes: stats.scratch_bytes }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_submission_stats(
    submission: Option<&RestrideSubmission>,
    out: *mut RestrideStats,
) -> RestrideStatus {
    // SAFETY: the struct is the caller's.
    guard(|| unsafe { raw::write_sized(out, needed(submission, "submission")?.0.stats().into()) })
}

/// The device's time for one pass over memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestrideTiming {
    /// The last step that is fused into it, or -1 for a plain copy.
    step: i64,
    nanoseconds: u64,
}

/// Waits, and copies up to `capacity` timings. `count` gets the number of all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_submission_timings(
    submission: Option<&RestrideSubmission>,
    timings: *mut RestrideTiming,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(count, || {
        let timing = |it: restride::Timing| RestrideTiming {
            step: it.steps.last().map_or(-1, |&(step, _)| step as i64),
            nanoseconds: it.duration.as_nanos() as u64,
        };
        let all: Vec<_> =
            needed(submission, "submission")?.0.timings()?.into_iter().map(timing).collect();
        // SAFETY: the caller has that much room.
        Ok(unsafe { raw::fill(timings, capacity, &all) })
    })
}

/// Waits, and copies up to `capacity` bytes of the name of the kernel that timing `index` is for, with no final zero.
/// `size` gets the length of all of it, which is 0 unless that is a kernel of yours with a name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_submission_timing_kernel(
    submission: Option<&RestrideSubmission>,
    index: usize,
    name: *mut c_char,
    capacity: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(size, || {
        let timing = needed(submission, "submission")?.0.timings()?.into_iter().nth(index);
        let timing = timing.ok_or_else(|| Failure::bad(format!("there is no timing {index}")))?;
        // SAFETY: the caller has that much room.
        Ok(unsafe {
            raw::fill(name.cast(), capacity, timing.kernel.unwrap_or_default().as_bytes())
        })
    })
}

/// This neither cancels the work nor waits for it, unless it is the last object of its context.
#[unsafe(no_mangle)]
pub extern "C" fn restride_submission_destroy(submission: Option<Box<RestrideSubmission>>) {
    destroy(submission);
}
