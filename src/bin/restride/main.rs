//! The `restride` program: a client of the library's public API.

mod batch;
mod constant;
mod dtypes;
mod gguf;
mod input_file;
mod inputs;
mod inspect;
mod json;
mod npy;
mod number;
mod output;
mod plan_file;
mod run;
mod source;
mod step;
mod timing;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{OsStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum};

use input_file::InputFile;
use output::OutputFile;

/// Moves tensor data on a Vulkan device.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// List the Vulkan devices.
    Devices,
    /// List the tensors of a file, with their types and shapes.
    Inspect {
        /// A .safetensors, .safetensors.index.json, .gguf, .npz or .npy file.
        #[arg(value_parser = PathBufValueParser::new().try_map(InputFile::alone))]
        file: InputFile,
    },
    /// Run a plan as one batch.
    Run(RunArgs),
}

#[derive(Args)]
struct RunArgs {
    /// The plan: a JSON file of steps.
    plan: PathBuf,
    /// A .safetensors, .safetensors.index.json, .gguf or .npz file, whose tensors keep their names, or PREFIX=FILE to
    /// put `PREFIX.` before those, or NAME=FILE.npy.
    #[arg(value_name = "INPUT", value_parser = OsStringValueParser::new().try_map(InputFile::new))]
    inputs: Vec<InputFile>,
    /// FILE.safetensors, or FILE.npy for a single output.
    #[arg(short, long, value_parser = PathBufValueParser::new().try_map(OutputFile::new))]
    output: OutputFile,
    /// An index from `restride devices`, or part of a name [default: the best].
    #[arg(long, value_name = "NAME_OR_INDEX")]
    device: Option<String>,
    /// Which kind of device to plan for.
    #[arg(long, value_enum, default_value_t = Profile::Auto)]
    profile: Profile,
    /// Fail if the Khronos validation layer reports an error, or is missing.
    #[arg(long)]
    validate: bool,
    /// Print the batch's commands and scratch memory as a line of JSON.
    #[arg(long)]
    stats: bool,
    /// Print which ops fuse, and every command, on standard error.
    #[arg(long)]
    explain: bool,
    /// Write every op's result to memory.
    #[arg(long)]
    no_fusion: bool,
    /// Time N more runs, and add their median and a plain copy's to that line.
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Profile {
    /// Whatever suits the device.
    Auto,
    /// As for a discrete GPU.
    Gpu,
    /// As for a discrete GPU, with only what Vulkan 1.1 guarantees.
    Minimum,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Devices => list_devices(),
        Command::Inspect { file } => inspect::inspect(&file),
        Command::Run(args) => run::run(&args),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    let line = format!("{error:#}").replace('\n', "\\n").replace('\r', "\\r");
    // There is nowhere left to report a failure to report.
    let _ = writeln!(io::stderr(), "restride: {line}");
    ExitCode::FAILURE
}

fn list_devices() -> Result<()> {
    for device in restride::devices()? {
        let [major, minor, patch] = device.vulkan_version;
        let restride::DeviceInfo { index, name, kind, limits, .. } = device;
        let (version, mib) = (format!("{major}.{minor}.{patch}"), limits.max_tensor_bytes >> 20);
        writeln!(
            io::stdout(),
            "{index}: {name} ({kind}, Vulkan {version}, tensors up to {mib} MiB)"
        )?;
    }
    Ok(())
}
