//! Compiles `glsl/` to SPIR-V, and writes the Rust side of what the shaders share with the host.
//!
//! Without the `shaderc` feature, the SPIR-V is taken from `spirv/`.

#[cfg(feature = "shaderc")]
#[path = "build/compile.rs"]
mod compile;
#[path = "build/interface.rs"]
mod interface;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=glsl");
    let Err(error) = build() else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn build() -> Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(format!("{name} is not set"));
    let (root, out) = (Path::new("glsl"), folder("OUT_DIR")?);
    let files = files_under(root)?;
    fs::write(out.join("glsl.rs"), interface::generate(root, &files)?)?;

    #[cfg(feature = "shaderc")]
    compile::compile(root, &shaders(&files)?, &out)?;
    let spirv =
        if cfg!(feature = "shaderc") { out } else { folder("CARGO_MANIFEST_DIR")?.join("spirv") };
    println!("cargo::rustc-env=SPIRV_DIR={}", spirv.display());
    Ok(())
}

/// The GLSL files, sorted so that the generated code is the same on every system.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => files.extend(files_under(&path)?),
            path if is_kernel(&path) || path.extension() == Some("glsl".as_ref()) => {
                files.push(path)
            }
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}

/// A kernel in one of the ways that it is compiled.
struct Shader<'a> {
    path: &'a Path,
    is_by_address: bool,
}

impl Shader<'_> {
    fn name(&self) -> String {
        stem(self.path) + if self.is_by_address { "_by_address" } else { "" }
    }
}

/// Each kernel, followed by its variant if it has one.
fn shaders(files: &[PathBuf]) -> Result<Vec<Shader<'_>>> {
    let mut shaders = Vec::new();
    for path in files.iter().filter(|path| is_kernel(path)) {
        shaders.push(Shader { path, is_by_address: false });
        if fs::read_to_string(path)?.contains("#define CAN_TAKE_ADDRESSES") {
            shaders.push(Shader { path, is_by_address: true });
        }
    }
    Ok(shaders)
}

fn is_kernel(path: &Path) -> bool {
    path.extension() == Some("comp".as_ref())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}
