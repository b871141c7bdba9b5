//! Any bytes as a plan file, which the command line's own code reads and plans.

#![no_main]
#![allow(dead_code, reason = "the program uses more of its modules")]

#[path = "../../src/bin/restride"]
mod program {
    pub mod batch;
    pub mod constant;
    pub mod dtypes;
    pub mod gguf;
    pub mod input_file;
    pub mod inputs;
    pub mod json;
    pub mod npy;
    pub mod number;
    pub mod output;
    pub mod plan_file;
    pub mod source;
    pub mod step;
}
#[path = "../../tests/strict_driver/mod.rs"]
mod strict_driver;

use program::*;
use restride::Profile;

fn explain(bytes: &[u8]) -> anyhow::Result<String> {
    let (plan, mut inputs) = (plan_file::PlanFile::parse(bytes)?, inputs::Inputs::default());
    inputs.add_constants("plan.json".as_ref(), &plan.constants)?;
    let profile = [Profile::Auto, Profile::Gpu, Profile::Minimum][bytes.len() % 3];
    let gpu = strict_driver::open(profile, |limits| limits.max_tensor_bytes = 1 << 34);
    Ok(batch::build(&gpu, &plan, &inputs, !bytes.len().is_multiple_of(5))?.0.explain())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(explain(bytes)));
