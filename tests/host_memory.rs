//! A host that runs out of memory. It is a program of its own, since it replaces the allocator.
#![allow(unsafe_code, reason = "the test brings an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

use restride::{Context, Error, Result};

const LEN: usize = 1 << 20;
static IS_FULL: AtomicBool = AtomicBool::new(false);

/// Refuses large blocks while `IS_FULL`.
struct Scarce;

// SAFETY: it passes each call on, or returns null.
unsafe impl GlobalAlloc for Scarce {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let is_refused = layout.size() >= LEN && IS_FULL.load(Ordering::Relaxed);
        // SAFETY: as the caller promises.
        if is_refused { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Scarce = Scarce;

fn runs_out<T>(call: impl FnOnce() -> Result<T>) -> bool {
    IS_FULL.store(true, Ordering::Relaxed);
    let result = call();
    IS_FULL.store(false, Ordering::Relaxed);
    matches!(result, Err(Error::OutOfMemory { .. }))
}

#[test]
fn each_copy_of_the_callers_data_gives_an_error_and_loses_nothing() -> Result<()> {
    let (gpu, data) = (Context::new()?, vec![7u8; LEN]);
    let (x, mut batch) = (gpu.upload(&data, [LEN])?, gpu.batch());
    assert!(runs_out(|| batch.variable(&data, [LEN])) && runs_out(|| x.to_bytes()));
    let y = batch.variable(&data, [LEN]).and_then(|x| batch.download(x))?;
    let program = batch.prepare()?;
    let held = program.run()?;
    held.wait()?;
    assert!(runs_out(|| program.run()) && runs_out(|| held.to_bytes(y)));
    assert!(program.run()?.to_bytes(y)? == data && held.to_bytes(y)? == data);
    Ok(())
}
