//! The tensors that a plan can name: its constants, and those in the input files. Each goes to the
//! device when it is first used.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use memmap2::{Mmap, MmapMut, MmapOptions};
use restride::{Context, Layout, Tensor};
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;

use crate::constant::Constant;
use crate::output::{PACKED_KEY, PackedShapes, has_extension};
use crate::{dtypes, npy};

#[derive(Clone)]
pub struct InputFile {
    /// The name of a `.npy` file's tensor.
    name: Option<String>,
    path: PathBuf,
}

impl FromStr for InputFile {
    type Err = &'static str;

    fn from_str(argument: &str) -> Result<Self, Self::Err> {
        match argument.split_once('=') {
            _ if has_extension(argument, "safetensors") => {
                Ok(Self { name: None, path: argument.into() })
            }
            Some((name, path)) if !name.is_empty() && has_extension(path, "npy") => {
                Ok(Self { name: Some(name.into()), path: path.into() })
            }
            _ => Err("expected FILE.safetensors or NAME=FILE.npy"),
        }
    }
}

impl InputFile {
    #[allow(
        unsafe_code,
        reason = "mapping lets a plan use a few tensors of a file larger than memory"
    )]
    pub fn map(&self) -> Result<Mmap> {
        ensure!(!self.path.is_dir(), "{}: this is a folder", self.path.display());
        // SAFETY: the bytes are only read, and the manual asks that inputs not change during a run.
        let mapped = File::open(&self.path).and_then(|file| unsafe { Mmap::map(&file) });
        mapped.with_context(|| self.path.display().to_string())
    }
}

/// Changes stay in memory, where they take the place of the file's pages.
#[allow(unsafe_code, reason = "a header can then be judged before its data is read")]
fn map_privately(path: &Path) -> Result<MmapMut> {
    // SAFETY: the manual asks that inputs not change during a run.
    Ok(unsafe { MmapOptions::new().no_reserve_swap().map_copy(&File::open(path)?) }?)
}

enum Source<'a> {
    Constant(&'a Constant),
    Npy(&'a Path),
    /// With its logical shape, if it is packed.
    Safetensors(TensorView<'a>, Option<Vec<usize>>),
}

struct Input<'a> {
    source: Source<'a>,
    file: &'a Path,
    tensor: OnceCell<Tensor>,
}

#[derive(Default)]
pub struct Inputs<'a>(BTreeMap<String, Input<'a>>);

impl<'a> Inputs<'a> {
    pub fn add_constants(
        &mut self,
        plan: &'a Path,
        constants: &'a [(String, Constant)],
    ) -> Result<()> {
        constants
            .iter()
            .try_for_each(|(name, constant)| self.add(name, Source::Constant(constant), plan))
    }

    pub fn add_file(&mut self, file: &'a InputFile, bytes: &'a [u8]) -> Result<()> {
        if let Some(name) = &file.name {
            return self.add(name, Source::Npy(&file.path), &file.path);
        }
        let read = || -> Result<(SafeTensors, PackedShapes)> {
            let (_, header) =
                SafeTensors::read_metadata(bytes).map_err(|error| anyhow!("{error}"))?;
            let packed = header.metadata().as_ref().and_then(|metadata| metadata.get(PACKED_KEY));
            let packed = packed
                .map(|shapes| serde_json::from_str(shapes).context(PACKED_KEY))
                .transpose()?;
            Ok((SafeTensors::deserialize(bytes)?, packed.unwrap_or_default()))
        };
        let (tensors, mut packed) = read().with_context(|| file.path.display().to_string())?;
        tensors.iter().try_for_each(|(name, view)| {
            self.add(name, Source::Safetensors(view, packed.remove(name)), &file.path)
        })
    }

    fn add(&mut self, name: &str, source: Source<'a>, file: &'a Path) -> Result<()> {
        match self.0.insert(name.into(), Input { source, file, tensor: OnceCell::new() }) {
            Some(other) => bail!(
                "the name `{name}` is given twice: in {} and in {}",
                other.file.display(),
                file.display()
            ),
            None => Ok(()),
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn get(&self, gpu: &Context, name: &str) -> Result<Option<&Tensor>> {
        let Some(input) = self.0.get(name) else { return Ok(None) };
        if input.tensor.get().is_none() {
            let tensor = input
                .source
                .upload(gpu)
                .with_context(|| format!("`{name}` in {}", input.file.display()))?;
            input.tensor.get_or_init(|| tensor);
        }
        Ok(input.tensor.get())
    }
}

impl Source<'_> {
    fn upload(&self, gpu: &Context) -> Result<Tensor> {
        match self {
            Self::Constant(Constant { dtype, shape, bytes }) => {
                Ok(gpu.upload_bytes(bytes, *dtype, shape, Layout::Dense)?)
            }
            Self::Npy(path) => npy::upload(gpu, map_privately(path)?),
            Self::Safetensors(view, packed) => {
                let dtype = dtypes::from_safetensors(view.dtype())
                    .with_context(|| format!("type {} is not supported", view.dtype()))?;
                let (shape, layout) = packed
                    .as_deref()
                    .map_or((view.shape(), Layout::Dense), |shape| (shape, Layout::Packed));
                ensure!(
                    layout.storage_shape(shape) == view.shape(),
                    "{:?} is not the storage of a packed {shape:?}",
                    view.shape()
                );
                Ok(gpu.upload_bytes(view.data(), dtype, shape, layout)?)
            }
        }
    }
}
