//! Reads a plan.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::constant::{Constant, ConstantText};
use crate::json::{self, Entries, MAX_BYTES, Object, within};
use crate::step::PlanStep;

const MAX_ENTRIES: usize = 150_000;

pub struct PlanFile {
    pub constants: Vec<(String, Constant)>,
    pub steps: Vec<PlanStep>,
    /// The name in the file, and the name in the plan.
    pub outputs: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    #[serde(default, borrow)]
    constants: Entries<Object<ConstantText<'a>>>,
    #[serde(borrow)]
    steps: Vec<&'a RawValue>,
    #[serde(borrow)]
    outputs: &'a RawValue,
}

/// Counts the lists without keeping them.
#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(default)]
    constants: Entries<IgnoredAny, IgnoredAny>,
    #[serde(default)]
    steps: Vec<IgnoredAny>,
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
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
        let text = json::text(bytes, "a plan")?;
        let Outline { constants, steps, outputs } = json::parse(&text)?;
        let outputs = outputs.map_or(Ok(Vec::new()), list_or_object::<IgnoredAny>)?;
        for (what, count) in
            [("constants", constants.0.len()), ("steps", steps.len()), ("outputs", outputs.len())]
        {
            ensure!(count <= MAX_ENTRIES, "{count} {what} are above the limit of {MAX_ENTRIES}");
        }
        let file: File = json::parse(&text)?;
        let constant = |(name, Object(text)): (String, Object<ConstantText>)| {
            let constant = text.parse().with_context(|| format!("constant `{name}`"))?;
            Ok((name, constant))
        };
        let steps =
            file.steps.into_iter().enumerate().map(|(index, text)| PlanStep::parse(index, text));
        Ok(Self {
            constants: file.constants.0.into_iter().map(constant).collect::<Result<_>>()?,
            steps: steps.collect::<Result<_>>()?,
            outputs: list_or_object(file.outputs)?,
        })
    }
}

/// An object's entries, or each entry of a list paired with itself.
fn list_or_object<'a, T: Deserialize<'a> + Clone>(outputs: &'a RawValue) -> Result<Vec<(T, T)>> {
    let pairs = match outputs.get().starts_with('{') {
        true => Entries::deserialize(outputs).map(|Entries(pairs)| pairs),
        false => Vec::<T>::deserialize(outputs)
            .map(|names| names.into_iter().map(|name| (name.clone(), name)).collect()),
    };
    pairs.map_err(|error| within("outputs", &error))
}
