//! Writes the outputs, wholly or not at all.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use restride::{Layout, Tensor};
use safetensors::tensor::TensorView;

use crate::{dtypes, npy};

const MAX_LINKS: usize = 40;
/// The safetensors metadata key whose value is [`PackedShapes`], as JSON.
pub const PACKED_KEY: &str = "restride.packed";
/// The logical shape of each packed tensor, by name.
pub type PackedShapes = BTreeMap<String, Vec<usize>>;

pub fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

#[derive(Clone)]
pub struct OutputFile(PathBuf);

impl OutputFile {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let is_known = has_extension(&path, "safetensors") || has_extension(&path, "npy");
        is_known.then_some(Self(path)).ok_or("expected FILE.safetensors or FILE.npy")
    }

    /// Refuses outputs that the format cannot hold, before anything has run.
    pub fn check(&self, outputs: &[(&str, Tensor)]) -> Result<()> {
        let checked =
            if has_extension(&self.0, "npy") { npy::type_of(outputs).map(drop) } else { Ok(()) };
        checked.with_context(|| self.0.display().to_string())
    }

    pub fn write(&self, outputs: &[(&str, Tensor)]) -> Result<()> {
        let write = if has_extension(&self.0, "npy") { npy::write } else { write_safetensors };
        self.replace(|path| write(path, outputs)).with_context(|| self.0.display().to_string())
    }

    /// Has `write` make a file beside this one, which then takes its place and its permissions.
    fn replace(&self, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        // A link stays a link, and its target is replaced, or made.
        let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let links = std::iter::successors(Some(self.0.clone()), target);
        let old = links.take(MAX_LINKS).last().unwrap_or_default();
        // Renaming would put a file in the place of a device or a pipe.
        let is_regular = old.symlink_metadata().ok().is_none_or(|old| old.is_file());
        ensure!(is_regular, "this is not a regular file");
        let folder = old.parent().unwrap_or(Path::new("."));
        let new = tempfile::Builder::new()
            .make_in(folder, |path| File::create_new(path))?
            .into_temp_path();
        let permissions = fs::metadata(&old).or_else(|_| fs::metadata(&new))?.permissions();
        write(&new)?;
        File::options().write(true).open(&new)?.sync_all()?;
        fs::set_permissions(&new, permissions)?;
        Ok(new.persist(&old).map_err(|failure| failure.error)?)
    }
}

fn write_safetensors(path: &Path, outputs: &[(&str, Tensor)]) -> Result<()> {
    let data =
        outputs.iter().map(|(_, tensor)| tensor.to_bytes()).collect::<Result<Vec<_>, _>>()?;
    let (mut views, mut packed) = (Vec::new(), PackedShapes::new());
    for ((name, tensor), data) in outputs.iter().zip(&data) {
        ensure!(*name != "__metadata__", "safetensors reserves the name `{name}`");
        let dtype = dtypes::to_safetensors(tensor.dtype())
            .with_context(|| format!("safetensors cannot hold {}", tensor.dtype()))?;
        views.push((name, TensorView::new(dtype, tensor.storage_shape(), data)?));
        if tensor.layout() == Layout::Packed {
            packed.insert(name.to_string(), tensor.shape().to_vec());
        }
    }
    let metadata = HashMap::from([(PACKED_KEY.to_string(), serde_json::to_string(&packed)?)]);
    // Its errors already say their cause, which they would otherwise repeat.
    safetensors::serialize_to_file(views, (!packed.is_empty()).then_some(metadata), path)
        .map_err(|error| anyhow!("{error}"))
}
