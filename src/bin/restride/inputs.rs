//! The tensors that a plan can name: its constants, and those in the input files. Each goes to the
//! device when it is first used.

use std::cell::OnceCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use restride::{Context, Tensor};
use safetensors::{SafeTensorError, SafeTensors};

use crate::constant::Constant;
use crate::input_file::{Format, InputFile, Mapped};
use crate::output::{PACKED_KEY, PackedShapes};
use crate::source::{Archive, Header, Source};

struct Input<'a> {
    source: Source<'a>,
    file: &'a Path,
    /// Another file with a tensor of the same name.
    rival: Option<&'a Path>,
    tensor: OnceCell<Tensor>,
}

#[derive(Default)]
pub struct Inputs<'a> {
    by_name: BTreeMap<String, Input<'a>>,
    /// The files' metadata. A key has `None` if two disagree.
    metadata: BTreeMap<String, Option<String>>,
    has_data: bool,
}

impl<'a> Inputs<'a> {
    pub fn add_constants(
        &mut self,
        plan: &'a Path,
        constants: &'a [(String, Constant)],
    ) -> Result<()> {
        for (name, constant) in constants {
            ensure!(!self.contains(name), "{}: the name `{name}` is given twice", plan.display());
            self.add(name.clone(), Source::Constant(constant), plan);
        }
        Ok(())
    }

    pub fn add_file(&mut self, Mapped { file, bytes, listed }: &'a Mapped) -> Result<()> {
        let InputFile { prefix, path, format } = file;
        let found = match (bytes, format) {
            (Err(error), _) => Err(anyhow!("{}", error.root_cause())),
            (Ok(bytes), Format::Npy) => Ok(vec![(String::new(), Source::Npy(path, bytes))]),
            (Ok(bytes), Format::Gguf) => crate::gguf::tensors(bytes),
            (Ok(bytes), Format::Npz) => npz_members(bytes),
            (Ok(bytes), _) => self.safetensors(bytes),
        };
        let found = match listed {
            None => found.with_context(|| path.display().to_string())?,
            Some(listed) => {
                let cause = found.as_ref().map_or_else(
                    |error| format!("{error:#}"),
                    |_| "the index lists it, but the shard lacks it".into(),
                );
                let mut found: HashMap<_, _> = found.into_iter().flatten().collect();
                let source = |name: &String| {
                    (
                        name.clone(),
                        found.remove(name).unwrap_or_else(|| Source::Unusable(cause.clone())),
                    )
                };
                listed.iter().map(source).collect()
            }
        };
        found
            .into_iter()
            .for_each(|(name, source)| self.add(format!("{prefix}{name}"), source, path));
        Ok(())
    }

    fn safetensors(&mut self, bytes: &'a [u8]) -> Result<Vec<(String, Source<'a>)>> {
        let mut metadata = SafeTensors::read_metadata(bytes)
            .map_err(explain)?
            .1
            .metadata()
            .clone()
            .unwrap_or_default();
        let packed = metadata.remove(PACKED_KEY).map(|shapes| serde_json::from_str(&shapes));
        let mut packed: PackedShapes = packed.transpose().context(PACKED_KEY)?.unwrap_or_default();
        for (key, value) in metadata {
            let agreed = self.metadata.entry(key).or_insert_with(|| Some(value.clone()));
            agreed.take_if(|agreed| *agreed != value);
        }
        let tensors = SafeTensors::deserialize(bytes)?;
        Ok(tensors
            .iter()
            .map(|(name, view)| (name.into(), Source::Safetensors(view, packed.remove(name))))
            .collect())
    }

    fn add(&mut self, name: String, source: Source<'a>, file: &'a Path) {
        match self.by_name.entry(name) {
            Entry::Vacant(entry) => {
                _ = entry.insert(Input { source, file, rival: None, tensor: OnceCell::new() })
            }
            Entry::Occupied(mut entry) => entry.get_mut().rival = Some(file),
        }
    }

    /// Until this is called, each tensor has its type and shape but no data, so a plan is judged before any data is read.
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

    /// Each tensor, in order of name.
    pub fn headers(&self) -> impl Iterator<Item = (&str, Result<Header>)> {
        self.by_name.iter().map(|(name, input)| (&name[..], input.source.header()))
    }

    /// The entries that have one value in all the files that have them.
    pub fn agreed_metadata(&self) -> BTreeMap<String, String> {
        self.metadata
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
            .collect()
    }

    /// If the caller `takes_bits`, a type that the library lacks comes as unsigned integers.
    pub fn get(&self, gpu: &Context, name: &str, takes_bits: bool) -> Result<Option<&Tensor>> {
        let Some(input) = self.by_name.get(name) else { return Ok(None) };
        let file = input.file.display();
        if let Some(rival) = input.rival.map(Path::display) {
            bail!(
                "the name `{name}` is given twice: in {file} and in {rival}; `PREFIX=FILE` renames a file's tensors"
            );
        }
        let load = || {
            let Header { dtype, shape, layout, foreign, .. } = input.source.header()?;
            if let Some((stored, _)) = foreign.filter(|_| !takes_bits) {
                let hint =
                    if stored.ends_with("V2") { ", and is how NumPy saves bf16" } else { "" };
                bail!("type {stored} is not supported{hint}; only `bitcast` can take its bytes");
            }
            if input.tensor.get().is_none() {
                let tensor = if self.has_data {
                    input.source.upload(gpu)?
                } else {
                    gpu.allocate(dtype, shape, layout)?
                };
                input.tensor.get_or_init(|| tensor);
            }
            Ok(input.tensor.get())
        };
        load().with_context(|| format!("`{name}` in {file}"))
    }
}

fn npz_members(bytes: &[u8]) -> Result<Vec<(String, Source<'_>)>> {
    let archive = Archive::new(Cursor::new(bytes))?;
    let member = |at| {
        let name = archive.name_for_index(at)?.ok()?;
        Some((name.strip_suffix(".npy")?.into(), Source::Npz(archive.clone(), at)))
    };
    Ok((0..archive.len()).filter_map(member).collect())
}

fn explain(error: SafeTensorError) -> anyhow::Error {
    match error {
        SafeTensorError::HeaderTooSmall | SafeTensorError::InvalidHeaderLength => {
            anyhow!("the file ends inside its header")
        }
        SafeTensorError::MetadataIncompleteBuffer => {
            anyhow!("the file is cut off, or longer than its header says")
        }
        SafeTensorError::HeaderTooLarge => {
            anyhow!("header too large, or this is not a safetensors file")
        }
        // It already says its cause, which the chain would repeat.
        other => anyhow!("{other}"),
    }
}
