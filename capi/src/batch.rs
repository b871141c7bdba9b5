//! Batches, and the numbers by which C names what is in them.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use restride::{Batch, Download, Extent, Length, Operand, Tensor, Value, Variable};

use crate::context::RestrideContext;
use crate::enums::{self, RestrideDType, RestrideLayout, RestrideTransfers};
use crate::raw::{self, RestrideBytes, RestrideInts};
use crate::semaphores::{RestrideSemaphores, read_semaphores};
use crate::status::{Failure, RestrideStatus, Result, destroy, give, guard, needed};
use crate::submission::RestrideSubmission;
use crate::tensor::{RestrideTensor, RestrideTensorInfo};

/// Names an operand, a variable, a length, an extent or a download of one batch, and of its program and
/// submissions. It is never 0, and needs no destroying.
pub type RestrideValue = u64;

#[repr(C)]
pub struct RestrideValues {
    data: *const RestrideValue,
    count: usize,
}

impl RestrideValues {
    pub fn map<T>(&self, find: impl Fn(RestrideValue) -> Result<T>) -> Result<Vec<T>> {
        // SAFETY: only C can make one, and its pointers are valid for the call.
        unsafe { raw::slice(self.data, self.count) }?.iter().copied().map(find).collect()
    }
}

macro_rules! entries {
    ($($kind:ident),*) => {
        pub enum Entry { $($kind($kind)),* }

        $(impl From<$kind> for Entry {
            fn from(it: $kind) -> Self {
                Self::$kind(it)
            }
        })*
    };
}

entries!(Tensor, Value, Variable, Length, Extent, Download);

/// The high half of a value is the batch's serial, and the low half counts its entries from 1.
pub struct Named {
    serial: u32,
    entries: Vec<Entry>,
}

impl Named {
    fn add(&mut self, entry: impl Into<Entry>) -> RestrideValue {
        self.entries.push(entry.into());
        u64::from(self.serial) << 32 | self.entries.len() as u64
    }

    fn find<'a, T>(
        &'a self,
        what: &str,
        value: RestrideValue,
        pick: impl FnOnce(&'a Entry) -> Option<T>,
    ) -> Result<T> {
        let entry = self.entries.get((value as u32 as usize).wrapping_sub(1));
        let found = entry.filter(|_| value >> 32 == self.serial.into()).and_then(pick);
        found.ok_or_else(|| Failure::bad(format!("{value:#x} is no {what} of this batch")))
    }

    pub fn operand(&self, value: RestrideValue) -> Result<Operand<'_>> {
        self.find("operand", value, |entry| match entry {
            Entry::Tensor(tensor) => Some(tensor.into()),
            Entry::Value(value) => Some((*value).into()),
            Entry::Variable(variable) => Some((*variable).into()),
            _ => None,
        })
    }

    pub fn extent(&self, value: RestrideValue) -> Result<Extent> {
        self.find("extent", value, |entry| match *entry {
            Entry::Length(length) => Some(length.into()),
            Entry::Extent(extent) => Some(extent),
            _ => None,
        })
    }

    pub fn length(&self, value: RestrideValue) -> Result<Length> {
        self.find(
            "length",
            value,
            |entry| if let Entry::Length(it) = entry { Some(*it) } else { None },
        )
    }

    pub fn variable(&self, value: RestrideValue) -> Result<Variable> {
        self.find(
            "variable",
            value,
            |entry| if let Entry::Variable(it) = entry { Some(*it) } else { None },
        )
    }

    pub fn download(&self, value: RestrideValue) -> Result<Download> {
        self.find(
            "download",
            value,
            |entry| if let Entry::Download(it) = entry { Some(*it) } else { None },
        )
    }
}

/// Ops that run as one submission.
pub struct RestrideBatch(Option<(Batch, Named)>);

const USED_UP: &str = "the batch has been submitted or prepared";

pub fn open(batch: Option<&mut RestrideBatch>) -> Result<&mut (Batch, Named)> {
    needed(batch, "batch")?.0.as_mut().ok_or_else(|| Failure::bad(USED_UP))
}

pub fn take(batch: Option<&mut RestrideBatch>) -> Result<(Batch, Arc<Named>)> {
    let (batch, named) = needed(batch, "batch")?.0.take().ok_or_else(|| Failure::bad(USED_UP))?;
    Ok((batch, Arc::new(named)))
}

/// Adds something to a batch, and gives C its number.
pub fn add<T: Into<Entry>>(
    batch: Option<&mut RestrideBatch>,
    out: Option<&mut MaybeUninit<RestrideValue>>,
    make: impl FnOnce(&mut Batch, &Named) -> Result<T>,
) -> RestrideStatus {
    give(out, || {
        let (batch, named) = open(batch)?;
        make(batch, named).map(|entry| named.add(entry))
    })
}

/// # Safety
/// Unless it is null, `out` must have room for two.
pub unsafe fn add_two(
    batch: Option<&mut RestrideBatch>,
    out: *mut RestrideValue,
    make: impl FnOnce(&mut Batch, &Named) -> Result<(Value, Value)>,
) -> RestrideStatus {
    let both = |batch: &mut Batch, named: &Named| match out.is_null() {
        true => Err(Failure::bad("`out` is null")),
        false => make(batch, named).map(|(first, second)| vec![first, second]),
    };
    // SAFETY: as the caller promises.
    unsafe { add_many(batch, out, both) }
}

/// # Safety
/// Unless it is null, `out` must have room for each result.
pub unsafe fn add_many<T: Into<Entry>>(
    batch: Option<&mut RestrideBatch>,
    out: *mut RestrideValue,
    make: impl FnOnce(&mut Batch, &Named) -> Result<Vec<T>>,
) -> RestrideStatus {
    guard(|| {
        let (batch, named) = open(batch)?;
        let values: Vec<_> =
            make(batch, named)?.into_iter().map(|value| named.add(value)).collect();
        // SAFETY: as the caller promises.
        unsafe { raw::fill(out, values.len(), &values) };
        Ok(())
    })
}

#[repr(C)]
pub struct RestrideBatchOptions {
    struct_size: usize,
    transfers: RestrideTransfers,
    no_fusion: u32,
    /// For `restride_submission_timings`.
    timestamps: u64,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_batch_create(
    context: Option<&RestrideContext>,
    options: *const RestrideBatchOptions,
    out: Option<&mut MaybeUninit<Box<RestrideBatch>>>,
) -> RestrideStatus {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    give(out, || {
        // SAFETY: the struct is the caller's, and has only numbers.
        let options = unsafe { raw::read_sized(options) }?;
        let mut batch = needed(context, "context")?.0.batch();
        batch.set_transfers(enums::transfers(options.transfers)?);
        batch.set_fusion(options.no_fusion == 0);
        batch.set_timestamps(options.timestamps != 0)?;
        let named = Named { serial: SERIAL.fetch_add(1, Ordering::Relaxed), entries: Vec::new() };
        Ok(Box::new(RestrideBatch(Some((batch, named)))))
    })
}

/// Also needed after it was submitted or prepared.
#[unsafe(no_mangle)]
pub extern "C" fn restride_batch_destroy(batch: Option<Box<RestrideBatch>>) {
    destroy(batch);
}

/// A tensor as an operand. Each op sees what it holds at that point of the batch.
#[unsafe(no_mangle)]
pub extern "C" fn restride_use(
    batch: Option<&mut RestrideBatch>,
    tensor: Option<&RestrideTensor>,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |_, _| Ok(needed(tensor, "tensor")?.0.clone()))
}

/// Data as an operand, without waiting.
#[unsafe(no_mangle)]
pub extern "C" fn restride_upload(
    batch: Option<&mut RestrideBatch>,
    storage: RestrideBytes,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| {
        Ok(batch.upload_bytes(
            storage.get()?,
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
        )?)
    })
}

/// An operand whose data each run of a program may replace.
#[unsafe(no_mangle)]
pub extern "C" fn restride_variable(
    batch: Option<&mut RestrideBatch>,
    storage: RestrideBytes,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, _| {
        Ok(batch.variable_bytes(
            storage.get()?,
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
        )?)
    })
}

/// Brings `x` back with the batch, for `restride_submission_read`.
#[unsafe(no_mangle)]
pub extern "C" fn restride_download(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    out: Option<&mut MaybeUninit<RestrideValue>>,
) -> RestrideStatus {
    add(batch, out, |batch, named| Ok(batch.download(named.operand(x)?)?))
}

/// A new tensor that will hold `x`.
#[unsafe(no_mangle)]
pub extern "C" fn restride_output(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    give(out, || {
        let (batch, named) = open(batch)?;
        Ok(RestrideTensor::new(batch.output(named.operand(x)?)?))
    })
}

/// Writes `x` into a tensor or view.
#[unsafe(no_mangle)]
pub extern "C" fn restride_write(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    destination: Option<&RestrideTensor>,
) -> RestrideStatus {
    guard(|| {
        let (batch, named) = open(batch)?;
        Ok(batch.write(named.operand(x)?, &needed(destination, "destination")?.0)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_value_info(
    batch: Option<&mut RestrideBatch>,
    x: RestrideValue,
    out: *mut RestrideTensorInfo,
) -> RestrideStatus {
    guard(|| {
        let (batch, named) = open(batch)?;
        let x = named.operand(x)?;
        let info = RestrideTensorInfo::new(batch.dtype(x)?, batch.shape(x)?, batch.layout(x)?);
        // SAFETY: the struct is the caller's.
        unsafe { raw::write_sized(out, info) }
    })
}

/// Copies up to `capacity` bytes of what the batch would do, as UTF-8 with no terminator. `size` gets the
/// length of all of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_batch_explain(
    batch: Option<&mut RestrideBatch>,
    text: *mut c_char,
    capacity: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(size, || {
        let explained = open(batch)?.0.explain();
        // SAFETY: the caller has that much room.
        Ok(unsafe { raw::fill(text.cast(), capacity, explained.as_bytes()) })
    })
}

/// Runs the batch, without waiting for it. Nothing more can be added, even if this fails.
#[unsafe(no_mangle)]
pub extern "C" fn restride_batch_submit(
    batch: Option<&mut RestrideBatch>,
    out: Option<&mut MaybeUninit<Box<RestrideSubmission>>>,
) -> RestrideStatus {
    // SAFETY: null stands for no semaphores.
    unsafe { restride_batch_submit_with(batch, std::ptr::null(), out) }
}

/// The same, waiting on and signalling the host's timeline semaphores.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_batch_submit_with(
    batch: Option<&mut RestrideBatch>,
    semaphores: *const RestrideSemaphores,
    out: Option<&mut MaybeUninit<Box<RestrideSubmission>>>,
) -> RestrideStatus {
    give(out, || {
        let (batch, named) = take(batch)?;
        // SAFETY: the struct is the caller's.
        let semaphores = unsafe { read_semaphores(semaphores) }?;
        Ok(Box::new(RestrideSubmission(batch.submit_with(semaphores)?, named)))
    })
}
