//! Reads a plan.

use std::io::Read;
use std::path::Path;
use std::{fmt, fs, iter};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::constant::{Constant, ConstantText};
use crate::json::{Entries, Object, cause, check_rank};
use crate::op::Op;

const MOST_BYTES: u64 = 64 << 20;
const MOST_ENTRIES: usize = 150_000;
/// Parsed, a list takes many times the bytes of its text.
const MOST_STEP_BYTES: usize = 4 << 20;
const KEYS_BY_AXIS: [&str; 8] =
    ["end", "paddings", "perm", "repeats", "shape", "size", "start", "step"];

pub struct Plan {
    pub constants: Vec<(String, Constant)>,
    pub steps: Vec<Step>,
    pub outputs: Vec<String>,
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

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
            Self::parse(&bytes)
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(
            bytes.len() as u64 <= MOST_BYTES,
            "a plan may have at most {} MiB",
            MOST_BYTES >> 20
        );
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!is_malformed, "this is not {} text", encoding.name());
        let Object(Outline { constants, steps, outputs }) = serde_json::from_str(&text)?;
        for (what, count) in
            [("constants", constants.0.len()), ("steps", steps.len()), ("outputs", outputs.len())]
        {
            ensure!(count <= MOST_ENTRIES, "{count} {what} are above the limit of {MOST_ENTRIES}");
        }
        let Object::<File>(file) = serde_json::from_str(&text)?;
        let constant = |(name, Object(text)): (String, Object<ConstantText>)| {
            let constant = text.parse().with_context(|| format!("constant `{name}`"))?;
            Ok((name, constant))
        };
        let steps =
            file.steps.into_iter().enumerate().map(|(index, text)| Step::parse(index, text));
        Ok(Self {
            constants: file.constants.0.into_iter().map(constant).collect::<Result<_>>()?,
            steps: steps.collect::<Result<_>>()?,
            outputs: file.outputs,
        })
    }
}

impl Step {
    fn parse(index: usize, text: &RawValue) -> Result<Self> {
        ensure!(
            text.get().len() <= MOST_STEP_BYTES,
            "step {index}: a step may have at most {} MiB of text",
            MOST_STEP_BYTES >> 20
        );
        let keys = Entries::deserialize(text).map_err(|error| anyhow!(cause(&error)));
        let Entries(mut keys) = keys.with_context(|| format!("step {index}"))?;
        let op = take(&mut keys, "op", "a string").with_context(|| format!("step {index}"))?;
        let label = Label { index, op };
        let out = match &label.op[..] {
            "split" => take(&mut keys, "out", "a list of strings"),
            _ => take(&mut keys, "out", "a string").map(|name| vec![name]),
        };
        // A misspelt op or key comes first, since it may be why `out` is wrong.
        let op = parse_op(&label.op, keys).with_context(|| label.clone())?;
        let out = out.with_context(|| label.clone())?;
        Ok(Self { label, op, out })
    }
}

fn take<T: DeserializeOwned>(
    keys: &mut Vec<(String, &RawValue)>,
    key: &str,
    kind: &str,
) -> Result<T> {
    match &keys.extract_if(.., |(name, _)| name == key).collect::<Vec<_>>()[..] {
        [] => bail!("missing field `{key}`; a step has `op`, `out` and the keys of its op"),
        [(_, value)] => {
            serde_json::from_str(value.get()).map_err(|_| anyhow!("`{key}` must be {kind}"))
        }
        _ => bail!("duplicate field `{key}`"),
    }
}

/// Presents the keys to serde as `{op: {keys}}`. Its own form for a tag inside the object would
/// lose the text of numbers, and the key that an error is about.
fn parse_op(op: &str, keys: Vec<(String, &RawValue)>) -> Result<Op> {
    for (key, value) in &keys {
        ensure!(value.get() != "null", "`{key}` must not be null");
        if KEYS_BY_AXIS.contains(&key.as_str()) {
            check_rank(key, value)?;
        }
    }
    let tagged = MapDeserializer::new(iter::once((op, MapDeserializer::new(keys.into_iter()))));
    serde_path_to_error::deserialize(MapAccessDeserializer::new(tagged)).map_err(|error| {
        let key = error.path().iter().nth(1).map(|key| format!("`{key}`: ")).unwrap_or_default();
        let cause = cause(error.inner()).replace("unknown variant", "unknown op");
        let others =
            if cause.starts_with("unknown field") { ", beside `op` and `out`" } else { "" };
        anyhow!("{key}{cause}{others}")
    })
}
