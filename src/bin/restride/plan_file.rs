//! Reads a plan.

use std::io::Read;
use std::path::Path;
use std::{fmt, fs, iter};

use anyhow::{Context, Result, anyhow, bail, ensure};
use restride::DType;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::json::{Entries, Number, Object, Word};
use crate::op::Op;

const MOST_BYTES: u64 = 64 << 20;
const MOST_STEPS: usize = 500_000;

pub struct Plan {
    pub constants: Vec<(String, Object<Constant>)>,
    pub steps: Vec<Step>,
    pub outputs: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    pub dtype: Word<DType>,
    pub shape: Vec<usize>,
    pub data: Vec<Number>,
}

pub struct Step {
    pub label: Label,
    pub op: Op,
    /// A name for each result.
    pub out: Vec<String>,
}

/// How messages name a step.
#[derive(Clone)]
pub struct Label {
    index: usize,
    pub op: String,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} ({})", self.index, self.op)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    #[serde(default)]
    constants: Entries<Object<Constant>>,
    #[serde(borrow)]
    steps: Vec<Entries<&'a RawValue>>,
    outputs: Vec<String>,
}

/// Counts the steps without keeping them.
#[derive(Deserialize)]
struct Outline {
    #[serde(default)]
    steps: Vec<IgnoredAny>,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || {
            let mut bytes = Vec::new();
            fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MOST_BYTES,
                "a plan may have at most {} MiB",
                MOST_BYTES >> 20
            );
            let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(!is_malformed, "this is not {} text", encoding.name());
            let Object(Outline { steps }) = serde_json::from_str(&text)?;
            ensure!(
                steps.len() <= MOST_STEPS,
                "{} steps are above the limit of {MOST_STEPS}",
                steps.len()
            );
            let Object::<File>(file) = serde_json::from_str(&text)?;
            let steps =
                file.steps.into_iter().enumerate().map(|(index, keys)| Step::parse(index, keys.0));
            Ok(Self {
                constants: file.constants.0,
                steps: steps.collect::<Result<_>>()?,
                outputs: file.outputs,
            })
        };
        parse().with_context(|| path.display().to_string())
    }
}

impl Step {
    fn parse(index: usize, mut keys: Vec<(String, &RawValue)>) -> Result<Self> {
        let op = take(&mut keys, "op", "a string").with_context(|| format!("step {index}"))?;
        let label = Label { index, op };
        let out = match &label.op[..] {
            "split" => take(&mut keys, "out", "a list of strings"),
            _ => take(&mut keys, "out", "a string").map(|name| vec![name]),
        };
        let out = out.with_context(|| label.clone())?;
        let op = parse_op(&label.op, keys).with_context(|| label.clone())?;
        Ok(Self { label, op, out })
    }
}

fn take<T: DeserializeOwned>(
    keys: &mut Vec<(String, &RawValue)>,
    key: &str,
    kind: &str,
) -> Result<T> {
    match &keys.extract_if(.., |(name, _)| name == key).collect::<Vec<_>>()[..] {
        [] => bail!("missing field `{key}`"),
        [(_, value)] => {
            serde_json::from_str(value.get()).map_err(|_| anyhow!("`{key}` must be {kind}"))
        }
        _ => bail!("duplicate field `{key}`"),
    }
}

/// Presents the keys to serde as `{op: {keys}}`. Its own form for a tag inside the object would
/// lose the text of numbers, and the key that an error is about.
fn parse_op(op: &str, keys: Vec<(String, &RawValue)>) -> Result<Op> {
    if let Some((key, _)) = keys.iter().find(|(_, value)| value.get() == "null") {
        bail!("`{key}` must not be null");
    }
    let tagged = MapDeserializer::new(iter::once((op, MapDeserializer::new(keys.into_iter()))));
    serde_path_to_error::deserialize(MapAccessDeserializer::new(tagged)).map_err(|error| {
        let key = error.path().iter().nth(1).map(|key| format!("`{key}`: ")).unwrap_or_default();
        // The position would count from the start of the value, not of the file.
        let (cause, position) = (
            error.inner(),
            format!(" at line {} column {}", error.inner().line(), error.inner().column()),
        );
        anyhow!(
            "{key}{}",
            cause.to_string().trim_end_matches(&position).replace("unknown variant", "unknown op")
        )
    })
}
