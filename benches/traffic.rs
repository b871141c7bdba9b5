//! Counts the memory traffic of a plan file, as planned for a GPU, on the tests' interpreter.
#![allow(unsafe_code, clippy::unwrap_used, reason = "it has the tests' driver")]
#![allow(dead_code, reason = "the program uses more of its modules")]

#[path = "../src/bin/restride"]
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
#[path = "../tests/strict_driver/mod.rs"]
mod strict_driver;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use clap::builder::{OsStringValueParser, TypedValueParser};

use program::input_file::InputFile;
use program::*;
use strict_driver::Traffic;

/// Prints a plan's commands, and then its memory traffic in a model of a GPU, as a line of JSON.
#[derive(Parser)]
#[command(name = "scripts/traffic")]
struct Args {
    /// The plan: a JSON file of steps.
    plan: PathBuf,
    /// As for `restride run`.
    #[arg(value_name = "INPUT", value_parser = OsStringValueParser::new().try_map(InputFile::new))]
    inputs: Vec<InputFile>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let plan = plan_file::PlanFile::read(&args.plan)?;
    let mapped = args.inputs.iter().map(InputFile::open).collect::<Result<Vec<_>>>()?;
    let mut inputs = inputs::Inputs::default();
    inputs.add_constants(&args.plan, &plan.constants)?;
    mapped.iter().flatten().try_for_each(|file| inputs.add_file(file))?;
    inputs.use_data();

    let gpu = strict_driver::open(restride::Profile::Gpu, |_| {});
    strict_driver::allow_races(true);
    let (batch, _outputs) = batch::build(&gpu, &plan, &inputs, true)?;
    print!("{}", batch.explain());
    let Traffic { dram_bytes, l2_bytes, l1_bytes } = strict_driver::traffic(&gpu, batch)?;
    println!(
        "{}",
        serde_json::json!({"dram_bytes": dram_bytes, "l2_bytes": l2_bytes, "l1_bytes": l1_bytes})
    );
    Ok(())
}
