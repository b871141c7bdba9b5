//! Sets `SPIRV_DIR` to a folder with a `NAME.spv` for each `glsl/kernels/NAME.comp`. With the `shaderc`
//! feature those are compiled now, and a shader warning fails the build.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=glsl");
    match spirv_folder() {
        Ok(folder) => {
            println!("cargo::rustc-env=SPIRV_DIR={}", folder.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(not(feature = "shaderc"))]
fn spirv_folder() -> Result<PathBuf, Box<dyn Error>> {
    Ok(PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").ok_or("CARGO_MANIFEST_DIR is not set")?)
        .join("spirv"))
}

#[cfg(feature = "shaderc")]
fn spirv_folder() -> Result<PathBuf, Box<dyn Error>> {
    use std::fs;

    use shaderc::{
        CompileOptions, Compiler, EnvVersion, OptimizationLevel, ResolvedInclude, ShaderKind,
        TargetEnv,
    };

    let root = std::path::Path::new("glsl");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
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

    for entry in fs::read_dir(root.join("kernels"))? {
        let entry = entry?;
        let path = entry.path();
        if path.extension() != Some("comp".as_ref()) {
            continue;
        }
        let (source, name) = (fs::read_to_string(&path)?, path.display().to_string());
        let spirv = compiler.compile_into_spirv(
            &source,
            ShaderKind::Compute,
            &name,
            "main",
            Some(&options),
        )?;
        fs::write(out.join(entry.file_name()).with_extension("spv"), spirv.as_binary_u8())?;
    }
    Ok(out)
}
