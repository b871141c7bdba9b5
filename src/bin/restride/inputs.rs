//! The tensors that a plan can name: its constants, and those in the input files. Each goes to the
//! device when it is first used.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clap_lex::OsStrExt;
use memmap2::{Mmap, MmapMut, MmapOptions};
use restride::{Context, Layout, Tensor};
use safetensors::tensor::TensorView;
use safetensors::{SafeTensorError, SafeTensors};

use crate::constant::Constant;
use crate::output::{PACKED_KEY, PackedShapes, has_extension};
use crate::{dtypes, npy};

#[derive(Clone)]
pub struct InputFile {
    /// The name of a `.npy` file's tensor.
    name: Option<String>,
    path: PathBuf,
}

impl InputFile {
    pub fn new(argument: OsString) -> Result<Self, &'static str> {
        match argument.split_once("=") {
            _ if has_extension(&argument, "safetensors") => {
                Ok(Self { name: None, path: argument.into() })
            }
            Some((name, path)) if !name.is_empty() && has_extension(path, "npy") => {
                Ok(Self { name: Some(name.to_string_lossy().into()), path: path.into() })
            }
            _ => Err("expected FILE.safetensors or NAME=FILE.npy"),
        }
    }

    #[allow(unsafe_code, reason = "a plan may use a few tensors of a file larger than memory")]
    pub fn map(&self) -> Result<Mmap> {
        // Opening a pipe would block.
        let (path, is_special) = (self.path.display(), self.path.exists() && !self.path.is_file());
        ensure!(!is_special, "{path}: this is not a regular file");
        // SAFETY: the bytes are only read, and the manual asks that inputs not change during a run.
        let mapped = File::open(&self.path).and_then(|file| unsafe { Mmap::map(&file) });
        mapped.with_context(|| path.to_string())
    }
}

/// Changes stay in memory, where they take the place of the file's pages.
#[allow(unsafe_code, reason = "bytes can then be swapped without another copy")]
fn map_privately(path: &Path) -> Result<MmapMut> {
    // SAFETY: the manual asks that inputs not change during a run.
    Ok(unsafe { MmapOptions::new().no_reserve_swap().map_copy(&File::open(path)?) }?)
}

enum Source<'a> {
    Constant(&'a Constant),
    Npy(&'a Path, &'a [u8]),
    /// With its logical shape, if it is packed.
    Safetensors(TensorView<'a>, Option<Vec<usize>>),
}

struct Input<'a> {
    source: Source<'a>,
    file: &'a Path,
    tensor: OnceCell<Tensor>,
}

#[derive(Default)]
pub struct Inputs<'a> {
    by_name: BTreeMap<String, Input<'a>>,
    has_data: bool,
}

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
            return self.add(name, Source::Npy(&file.path, bytes), &file.path);
        }
        let read = || -> Result<(SafeTensors, PackedShapes)> {
            let (_, header) = SafeTensors::read_metadata(bytes).map_err(explain)?;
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
        match self.by_name.insert(name.into(), Input { source, file, tensor: OnceCell::new() }) {
            Some(other) => bail!(
                "the name `{name}` is given twice: in {} and in {}",
                other.file.display(),
                file.display()
            ),
            None => Ok(()),
        }
    }

    /// Until this is called, each tensor is a blank, so a plan is judged before any data is read.
    pub fn use_data(&mut self) {
        self.has_data = true;
        self.by_name.values_mut().for_each(|input| drop(input.tensor.take()));
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub fn get(&self, gpu: &Context, name: &str) -> Result<Option<&Tensor>> {
        let Some(input) = self.by_name.get(name) else { return Ok(None) };
        if input.tensor.get().is_none() {
            let tensor = input
                .source
                .load(gpu, !self.has_data)
                .with_context(|| format!("`{name}` in {}", input.file.display()))?;
            input.tensor.get_or_init(|| tensor);
        }
        Ok(input.tensor.get())
    }
}

impl Source<'_> {
    /// A blank has the tensor's type and shape, and takes none of its data.
    fn load(&self, gpu: &Context, is_blank: bool) -> Result<Tensor> {
        let (bytes, dtype, shape, layout) = match self {
            Self::Constant(Constant { dtype, shape, bytes }) => {
                (&bytes[..], *dtype, &shape[..], Layout::Dense)
            }
            Self::Npy(path, bytes) => {
                let array = npy::Array::parse(bytes)?;
                return match is_blank {
                    true => Ok(gpu.allocate(array.dtype, array.shape, Layout::Dense)?),
                    false => array.upload(gpu, map_privately(path)?),
                };
            }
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
                (view.data(), dtype, shape, layout)
            }
        };
        Ok(match is_blank {
            true => gpu.allocate(dtype, shape, layout)?,
            false => gpu.upload_bytes(bytes, dtype, shape, layout)?,
        })
    }
}

fn explain(error: SafeTensorError) -> anyhow::Error {
    match error {
        SafeTensorError::HeaderTooSmall | SafeTensorError::InvalidHeaderLength => {
            anyhow!("the file ends inside its header")
        }
        SafeTensorError::MetadataIncompleteBuffer => {
            anyhow!("the file is cut off, or longer than its header says")
        }
        // It already says its cause, which the chain would repeat.
        other => anyhow!("{other}"),
    }
}
