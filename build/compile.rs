//! Compiles the kernels with shaderc. A shader warning fails the build.

use std::fs;
use std::path::Path;

use shaderc::{
    CompileOptions, Compiler, EnvVersion, OptimizationLevel, ResolvedInclude, ShaderKind, TargetEnv,
};

use crate::{Result, Shader};

/// Writes `NAME.spv` in `out` for each shader.
pub fn compile(root: &Path, shaders: &[Shader], out: &Path) -> Result<()> {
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
