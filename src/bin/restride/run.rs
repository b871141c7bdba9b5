//! `restride run`.

use std::io::{self, Write};

use anyhow::{Context as _, Result};
use restride::{Context, ContextOptions, DeviceChoice, Features, Layout};

use crate::batch::build;
use crate::input_file::InputFile;
use crate::inputs::Inputs;
use crate::plan_file::PlanFile;
use crate::{Profile, RunArgs, timing};

pub fn run(args: &RunArgs) -> Result<()> {
    let plan = PlanFile::read(&args.plan)?;
    let mapped = args.inputs.iter().map(InputFile::open).collect::<Result<Vec<_>>>()?;
    let mut inputs = Inputs::default();
    inputs.add_constants(&args.plan, &plan.constants)?;
    mapped.iter().flatten().try_for_each(|file| inputs.add_file(file))?;

    let gpu = Context::with_options(context_options(args))?;
    for (name, constant) in &plan.constants {
        let checked = gpu.allocate(constant.dtype, &constant.shape, Layout::Dense);
        checked.with_context(|| format!("`{name}` in {}", args.plan.display()))?;
    }
    args.output.check(&build(&gpu, &plan, &inputs, true)?.1)?;
    inputs.use_data();
    let build = || build(&gpu, &plan, &inputs, !args.no_fusion);
    let (batch, outputs) = build()?;
    if args.explain {
        write!(io::stderr(), "{}", batch.explain())?;
    }
    let submission = batch.submit()?;
    submission.wait()?;

    let stats = submission.stats();
    let mut line = serde_json::json!({
        "dispatches": stats.dispatches,
        "transfers": stats.transfers,
        "barriers": stats.barriers,
        "scratch_bytes": stats.scratch_bytes,
    });
    if let Some(runs) = args.repeat {
        line["median_ms"] = timing::median_ms(runs, || Ok(build()?.0))?.into();
        line["copy_ms"] =
            timing::copy_ms(&gpu, runs, outputs.iter().map(|(_, tensor)| tensor))?.into();
    }
    // Before the output, so that a failure here too leaves the old one.
    if args.stats || args.repeat.is_some() {
        writeln!(io::stdout(), "{line}")?;
    }
    args.output.write(&outputs, inputs.agreed_metadata())
}

fn context_options(args: &RunArgs) -> ContextOptions {
    let by_name_or_index = |device: &String| {
        device.parse().map_or(DeviceChoice::Name(device.clone()), DeviceChoice::Index)
    };
    let profile = match args.profile {
        Profile::Auto => restride::Profile::Auto,
        Profile::Gpu => restride::Profile::Gpu,
        Profile::Minimum => restride::Profile::Minimum,
    };
    let device = args.device.as_ref().map(by_name_or_index).unwrap_or_default();
    let mut features = Features::NONE;
    features.float_atomics = profile != restride::Profile::Minimum;
    ContextOptions::new().device(device).profile(profile).features(features).validate(args.validate)
}
