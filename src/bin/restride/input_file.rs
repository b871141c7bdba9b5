//! The files that a command line names, and the shards of a checkpoint's index.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap_lex::OsStrExt;
use memmap2::Mmap;
use serde::Deserialize;

use crate::json;
use crate::output::has_extension;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Safetensors,
    /// A sharded checkpoint's `model.safetensors.index.json`.
    Index,
    Gguf,
    Npz,
    Npy,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        let all = [
            ("safetensors", Self::Safetensors),
            ("json", Self::Index),
            ("gguf", Self::Gguf),
            ("npz", Self::Npz),
            ("npy", Self::Npy),
        ];
        all.into_iter()
            .find(|(extension, _)| has_extension(path, extension))
            .map(|(_, format)| format)
    }
}

#[derive(Clone)]
pub struct InputFile {
    /// The name of a `.npy` file's tensor, or what goes before each name in another file.
    pub prefix: String,
    pub path: PathBuf,
    pub format: Format,
}

/// An input file, or one shard of it.
pub struct Mapped {
    pub file: InputFile,
    /// A shard that cannot be opened matters only if a tensor of it is used.
    pub bytes: Result<Mmap>,
    /// For a shard, the tensors that the index puts there.
    pub listed: Option<BTreeSet<String>>,
}

impl InputFile {
    pub fn new(argument: OsString) -> Result<Self, &'static str> {
        let whole =
            Self::alone(argument.clone().into()).ok().filter(|own| own.format != Format::Npy);
        let named = argument.split_once("=").filter(|(name, _)| !name.is_empty()).and_then(
            |(name, path)| {
                let own = Self::alone(path.into()).ok()?;
                let dot = if own.format == Format::Npy { "" } else { "." };
                Some(Self { prefix: format!("{}{dot}", name.to_string_lossy()), ..own })
            },
        );
        // A path such as `lr=0.1/model.safetensors` has no name in front.
        let is_path = Path::new(&argument).exists();
        let chosen = if is_path { whole.or(named) } else { named.or(whole) };
        chosen.ok_or(
            "expected [PREFIX=]FILE.safetensors, .safetensors.index.json, .gguf or .npz, or NAME=FILE.npy",
        )
    }

    /// A file with no prefix. The tensor of a `.npy` file is named after it.
    pub fn alone(path: PathBuf) -> Result<Self, &'static str> {
        let format = Format::of(&path)
            .ok_or("expected a .safetensors, .safetensors.index.json, .gguf, .npz or .npy file")?;
        let stem = path.file_stem().filter(|_| format == Format::Npy).unwrap_or_default();
        Ok(Self { prefix: stem.to_string_lossy().into(), path, format })
    }

    pub fn open(&self) -> Result<Vec<Mapped>> {
        let bytes = map(&self.path)?;
        if self.format == Format::Index {
            return self.shards(&bytes).with_context(|| self.path.display().to_string());
        }
        Ok(vec![Mapped { file: self.clone(), bytes: Ok(bytes), listed: None }])
    }

    fn shards(&self, index: &[u8]) -> Result<Vec<Mapped>> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, PathBuf>,
        }
        let mut shards = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, shard) in json::parse::<Index>(&json::text(index, "an index")?)?.weight_map {
            let is_inside = shard
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            ensure!(is_inside, "the shard {} is outside the index's folder", shard.display());
            shards.entry(shard).or_default().insert(name);
        }
        let open = |(shard, listed)| {
            let file = Self {
                path: self.path.with_file_name(shard),
                format: Format::Safetensors,
                ..self.clone()
            };
            Mapped { bytes: map(&file.path), file, listed: Some(listed) }
        };
        Ok(shards.into_iter().map(open).collect())
    }
}

#[allow(unsafe_code, reason = "a plan may use a few tensors of a file larger than memory")]
fn map(path: &Path) -> Result<Mmap> {
    let name = path.display();
    // Opening a pipe would block.
    ensure!(path.is_file() || !path.exists(), "{name}: this is not a regular file");
    // SAFETY: the bytes are only read, and the manual asks that inputs not change during a run.
    let mapped = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    let mapped = mapped.with_context(|| name.to_string())?;
    let is_pointer = mapped.starts_with(b"version https://git-lfs");
    ensure!(
        !is_pointer,
        "{name}: this is a Git LFS pointer, not the file itself; run `git lfs pull`"
    );
    Ok(mapped)
}
