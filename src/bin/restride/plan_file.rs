//! Reads a plan.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::constant::{Constant, ConstantText};
use crate::json::{Entries, Object};
use crate::step::PlanStep;

const MAX_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 150_000;

pub struct PlanFile {
    pub constants: Vec<(String, Constant)>,
    pub steps: Vec<PlanStep>,
    pub outputs: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    #[serde(default, borrow)]
    constants: Entries<Object<ConstantText<'a>>>,
    #[serde(borrow)]
    steps: Vec<&'a RawValue>,
    outputs: Vec<String>,
}

/// Counts the lists without keeping them.
#[derive(Deserialize)]
struct Outline {
    #[serde(default)]
    constants: Entries<IgnoredAny, IgnoredAny>,
    #[serde(default)]
    steps: Vec<IgnoredAny>,
    #[serde(default)]
    outputs: Vec<IgnoredAny>,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            Self::parse(&bytes)
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() as u64 <= MAX_BYTES, "a plan may have at most {} MiB", MAX_BYTES >> 20);
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!is_malformed, "this is not {} text", encoding.name());
        let Object(Outline { constants, steps, outputs }) = serde_json::from_str(&text)?;
        for (what, count) in
            [("constants", constants.0.len()), ("steps", steps.len()), ("outputs", outputs.len())]
        {
            ensure!(count <= MAX_ENTRIES, "{count} {what} are above the limit of {MAX_ENTRIES}");
        }
        let Object::<File>(file) = serde_json::from_str(&text)?;
        let constant = |(name, Object(text)): (String, Object<ConstantText>)| {
            let constant = text.parse().with_context(|| format!("constant `{name}`"))?;
            Ok((name, constant))
        };
        let steps =
            file.steps.into_iter().enumerate().map(|(index, text)| PlanStep::parse(index, text));
        Ok(Self {
            constants: file.constants.0.into_iter().map(constant).collect::<Result<_>>()?,
            steps: steps.collect::<Result<_>>()?,
            outputs: file.outputs,
        })
    }
}
