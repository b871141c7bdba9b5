//! Programs.

use std::mem::MaybeUninit;
use std::sync::Arc;

use restride::{Arguments, Program};

use crate::arguments::{RestrideArguments, read_arguments};
use crate::batch::{self, Named, RestrideBatch};
use crate::raw;
use crate::status::{RestrideStatus, Result, destroy, give, guard, needed};
use crate::submission::{RestrideStats, RestrideSubmission};

/// A batch that is planned and compiled, and runs many times.
pub struct RestrideProgram(pub Program, pub Arc<Named>);

/// # Safety
/// As for [`read_arguments`].
pub unsafe fn with_arguments<'a>(
    program: Option<&'a RestrideProgram>,
    arguments: *const RestrideArguments,
) -> Result<(&'a RestrideProgram, Arguments<'a>)> {
    let program = needed(program, "program")?;
    // SAFETY: as the caller promises.
    Ok((program, unsafe { read_arguments(arguments, &program.1) }?))
}

#[repr(C)]
pub struct RestrideProgramOptions {
    struct_size: usize,
    /// Makes now all that this many runs in flight need.
    runs_in_flight: u32,
    /// Allocates no scratch, so that each run must be given some.
    without_scratch: u32,
}

/// Turns the batch into a program, which may take a while. Nothing more can be added, even if this fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_batch_prepare(
    batch: Option<&mut RestrideBatch>,
    options: *const RestrideProgramOptions,
    out: Option<&mut MaybeUninit<Box<RestrideProgram>>>,
) -> RestrideStatus {
    give(out, || {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { raw::read_sized(options) }?;
        let (batch, named) = batch::take(batch)?;
        let program = if options.without_scratch == 0 {
            batch.prepare()
        } else {
            batch.prepare_without_scratch()
        }?;
        program.reserve_runs(options.runs_in_flight as usize)?;
        Ok(Box::new(RestrideProgram(program, named)))
    })
}

/// Submits a run, without waiting for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_run(
    program: Option<&RestrideProgram>,
    arguments: *const RestrideArguments,
    out: Option<&mut MaybeUninit<Box<RestrideSubmission>>>,
) -> RestrideStatus {
    give(out, || {
        // SAFETY: the arguments are the caller's.
        let (RestrideProgram(program, named), arguments) =
            unsafe { with_arguments(program, arguments) }?;
        Ok(Box::new(RestrideSubmission(program.run_with(&arguments)?, named.clone())))
    })
}

/// Compiles the fastest kernels for runs like this one, and makes room for them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_warm(
    program: Option<&RestrideProgram>,
    arguments: *const RestrideArguments,
) -> RestrideStatus {
    guard(|| {
        // SAFETY: the arguments are the caller's.
        let (program, arguments) = unsafe { with_arguments(program, arguments) }?;
        Ok(program.0.warm(&arguments)?)
    })
}

/// What a run with these arguments would cost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_stats(
    program: Option<&RestrideProgram>,
    arguments: *const RestrideArguments,
    out: *mut RestrideStats,
) -> RestrideStatus {
    // SAFETY: the structs are the caller's.
    guard(|| unsafe {
        let (program, arguments) = with_arguments(program, arguments)?;
        raw::write_sized(out, program.0.stats_with(&arguments)?.into())
    })
}

/// The most that a run costs: the scratch at any length, and the commands at those that were planned ahead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_peak_stats(
    program: Option<&RestrideProgram>,
    out: *mut RestrideStats,
) -> RestrideStatus {
    // SAFETY: the struct is the caller's.
    guard(|| unsafe { raw::write_sized(out, needed(program, "program")?.0.peak_stats().into()) })
}

/// The memory for middle results that suffices at any lengths.
#[unsafe(no_mangle)]
pub extern "C" fn restride_program_scratch_bytes(
    program: Option<&RestrideProgram>,
    out: Option<&mut MaybeUninit<u64>>,
) -> RestrideStatus {
    give(out, || Ok(needed(program, "program")?.0.scratch_bytes()))
}

/// Gives up what finished runs have left for reuse.
#[unsafe(no_mangle)]
pub extern "C" fn restride_program_release_memory(
    program: Option<&RestrideProgram>,
) -> RestrideStatus {
    guard(|| Ok(needed(program, "program")?.0.release_memory()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_program_destroy(program: Option<Box<RestrideProgram>>) {
    destroy(program);
}
