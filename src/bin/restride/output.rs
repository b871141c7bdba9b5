//! Writes the outputs, wholly or not at all.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use restride::{Layout, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Serialize;

use crate::{dtypes, npy};

const MAX_LINKS: usize = 40;
/// The safetensors format's limit.
const MAX_HEADER_BYTES: usize = 100_000_000;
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
        let checked = match has_extension(&self.0, "npy") {
            true => npy::type_of(outputs).map(drop),
            false => check_names(outputs),
        };
        checked.with_context(|| self.0.display().to_string())
    }

    /// A `.npy` file has no place for the `metadata`.
    pub fn write(
        &self,
        outputs: &[(&str, Tensor)],
        metadata: BTreeMap<String, String>,
    ) -> Result<()> {
        let write = |file: &mut File| match has_extension(&self.0, "npy") {
            true => npy::write(file, outputs),
            false => write_safetensors(file, outputs, metadata),
        };
        self.replace(write).with_context(|| self.0.display().to_string())
    }

    /// Has `write` fill a temporary file, which then takes this one's place. On Linux that has no name until then, so
    /// nothing is left of it however the process ends.
    fn replace(&self, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        // A link stays a link, and its target is replaced, or made.
        let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let links = std::iter::successors(Some(self.0.clone()), target);
        let old = links.take(MAX_LINKS).last().unwrap_or_default();
        // Renaming would put a file in the place of a device or a pipe.
        let is_regular = old.symlink_metadata().ok().is_none_or(|old| old.is_file());
        ensure!(is_regular, "this is not a regular file");
        let (mut options, permissions) =
            (AtomicWriteFile::options(), fs::metadata(&old).map(|old| old.permissions()));
        #[cfg(unix)]
        if let Ok(permissions) = &permissions {
            use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
            options.mode(permissions.mode() & 0o777);
        }
        let mut new = options.open(&old)?;
        write(new.as_file_mut())?;
        permissions.map_or(Ok(()), |permissions| new.as_file().set_permissions(permissions))?;
        Ok(new.commit()?)
    }
}

/// The metadata is sorted here, so that a run always writes the same bytes.
#[derive(Serialize)]
struct Header {
    #[serde(rename = "__metadata__", skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
    #[serde(flatten)]
    infos: Metadata,
}

fn check_names(outputs: &[(&str, Tensor)]) -> Result<()> {
    let reserved = "__metadata__";
    ensure!(
        outputs.iter().all(|own| own.0 != reserved),
        "safetensors reserves the name `{reserved}`"
    );
    Ok(())
}

/// Downloads one tensor at a time. The library's own writer would need all at once, and a named temporary file.
fn write_safetensors(
    file: &mut File,
    outputs: &[(&str, Tensor)],
    mut metadata: BTreeMap<String, String>,
) -> Result<()> {
    let (mut tensors, mut packed) = (Vec::new(), PackedShapes::new());
    for (name, tensor) in outputs {
        let dtype = dtypes::to_safetensors(tensor.dtype())
            .with_context(|| format!("safetensors cannot hold {}", tensor.dtype()))?;
        tensors.push((dtype, *name, tensor));
        if tensor.layout() == Layout::Packed {
            packed.insert(name.to_string(), tensor.shape().to_vec());
        }
    }
    if !packed.is_empty() {
        metadata.insert(PACKED_KEY.into(), serde_json::to_string(&packed)?);
    }
    // The widest types come first, which keeps every tensor aligned.
    tensors.sort_by_key(|&(dtype, name, _)| (Reverse(dtype), name));
    let mut end = 0;
    let info = |&(dtype, name, tensor): &(_, &str, &Tensor)| {
        let (start, shape) = (end, tensor.storage_shape());
        end += shape.iter().product::<usize>() * tensor.dtype().size();
        (name.into(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    };
    let infos = Metadata::new(None, tensors.iter().map(info).collect())?;
    let mut header = serde_json::to_vec(&Header { metadata, infos })?;
    header.resize(header.len().next_multiple_of(8), b' ');
    ensure!(header.len() <= MAX_HEADER_BYTES, "header too large");

    let mut file = BufWriter::new(file);
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    for (.., tensor) in tensors {
        file.write_all(&tensor.to_bytes()?)?;
    }
    Ok(file.flush()?)
}
