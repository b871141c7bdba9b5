//! Any bytes as a batch of hostile numbers, which is planned and then run on the strict driver.

#![no_main]

#[path = "../../tests/hostile/batches.rs"]
#[allow(dead_code, reason = "only the test counts outcomes")]
mod batches;
#[path = "../../tests/strict_driver/mod.rs"]
mod strict_driver;

thread_local! {
    // Never dropped, because the thread's driver might go first.
    static CONTEXTS: &'static [restride::Context] = Vec::from(batches::contexts()).leak();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    CONTEXTS.with(|contexts| batches::attempt(contexts, bytes));
});
