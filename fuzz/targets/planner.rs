//! Any bytes as a batch of hostile numbers, which is planned and then run on the strict driver.

#![no_main]

#[path = "../../tests/hostile/batches/mod.rs"]
#[allow(dead_code, reason = "only the test counts outcomes")]
mod batches;
#[path = "../../tests/strict_driver/mod.rs"]
mod strict_driver;

use std::cell::RefCell;
use std::mem::ManuallyDrop;

thread_local! {
    // Never dropped, because the thread's driver might go first.
    static CONTEXTS: ManuallyDrop<RefCell<batches::Contexts>> = ManuallyDrop::default();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    CONTEXTS.with(|contexts| contexts.borrow_mut().attempt(bytes));
});
