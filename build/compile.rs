//! Compiles the kernels with shaderc. A shader warning fails the build.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use shaderc::{
    CompileOptions, Compiler, EnvVersion, OptimizationLevel, ResolvedInclude, ShaderKind, TargetEnv,
};

use crate::{Result, Shader};

/// Writes `NAME.spv` in `out` for each shader, on as many threads as Cargo has jobs.
pub fn compile(root: &Path, shaders: &[Shader], out: &Path) -> Result<()> {
    let (jobs, taken) = (env::var("NUM_JOBS")?.parse()?, AtomicUsize::new(0));
    let next = || shaders.get(taken.fetch_add(1, Ordering::Relaxed));
    thread::scope(|scope| {
        let work = || compile_each(root, std::iter::from_fn(next), out);
        let workers = Vec::from_iter((0..jobs).map(|_: usize| scope.spawn(work)));
        workers.into_iter().try_for_each(|worker| worker.join().or(Err("a thread panicked"))?)
    })
}

fn compile_each<'a>(
    root: &Path,
    shaders: impl Iterator<Item = &'a Shader<'a>>,
    out: &Path,
) -> Result<()> {
    let compiler = Compiler::new()?;
    let mut options = CompileOptions::new()?;
    options.set_target_env(TargetEnv::Vulkan, EnvVersion::Vulkan1_1 as u32);
    options.set_optimization_level(OptimizationLevel::Performance);
    options.set_warnings_as_errors();
    options.set_include_callback(|name, _, _, _| {
        let path = root.join(name);
        let content = fs::read_to_string(&path).map_err(|error| error.to_string())?;
        Ok(ResolvedInclude { resolved_name: path.display().to_string(), content })
    });

    for shader in shaders {
        let (mut source, name) =
            (fs::read_to_string(shader.path)?, shader.path.display().to_string());
        if shader.is_by_address {
            source = source.replace("#define CAN_TAKE_ADDRESSES", "#define BY_ADDRESS");
        }
        let spirv = compiler.compile_into_spirv(
            &source,
            ShaderKind::Compute,
            &name,
            "main",
            Some(&options),
        )?;
        fs::write(out.join(shader.name()).with_extension("spv"), spirv.as_binary_u8())?;
    }
    Ok(())
}
