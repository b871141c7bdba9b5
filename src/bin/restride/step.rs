//! Reads one step of a plan, by the schema of its op.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use restride::DType;
use restride::schema::{Key, KeyKind, KeyValue, OPS, OpSchema};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Error};
use serde_json::value::RawValue;

use crate::json::{Entries, NameOrList, cause, check_rank, within};
use crate::number;

/// Parsed, a list takes many times the bytes of its text.
const MAX_STEP_BYTES: usize = 4 << 20;

pub struct PlanStep {
    index: usize,
    pub op: &'static OpSchema,
    pub values: Vec<(&'static str, KeyValue)>,
    /// The names that `values` refer to.
    pub operands: Vec<String>,
    /// A name for each result.
    pub out: Vec<String>,
}

/// How messages name a step.
impl fmt::Display for PlanStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} ({})", self.index, self.op.name)
    }
}

impl PlanStep {
    pub fn parse(index: usize, text: &RawValue) -> Result<Self> {
        let (len, mib) = (text.get().len(), MAX_STEP_BYTES >> 20);
        ensure!(len <= MAX_STEP_BYTES, "step {index}: a step may have at most {mib} MiB of text");
        let keys = Entries::deserialize(text).map_err(|error| anyhow!(cause(&error)));
        let Entries(mut keys) = keys.with_context(|| format!("step {index}"))?;
        let name: String =
            take(&mut keys, "op", "a string").with_context(|| format!("step {index}"))?;
        let Some(op) = OPS.iter().find(|op| op.name == name) else {
            let expected = one_of(OPS.iter().map(|op| op.name));
            bail!("step {index} ({name}): unknown op `{name}`, expected {expected}");
        };
        let mut step =
            Self { index, op, values: Vec::new(), operands: Vec::new(), out: Vec::new() };
        step.read(keys).with_context(|| step.to_string())?;
        Ok(step)
    }

    fn read(&mut self, mut keys: Vec<(String, &RawValue)>) -> Result<()> {
        let out = match self.op.has_many_results(|key| keys.iter().any(|(name, _)| name == key)) {
            true => take(&mut keys, "out", "a list of strings"),
            false => take(&mut keys, "out", "a string").map(|name| vec![name]),
        };
        for (name, text) in keys {
            let Some(key) = self.op.keys().find(|key| key.name == name) else {
                let expected = one_of(self.op.keys().map(|key| key.name));
                bail!(
                    "`{name}`: unknown field `{name}`, expected {expected}, beside `op` and `out`"
                );
            };
            ensure!(!self.has(key), "duplicate field `{name}`");
            ensure!(text.get() != "null", "`{name}` must not be null");
            use KeyKind::{PairPerAxis, PerAxis, PerAxisOrIndices, PerAxisOrNull, Shape};
            if matches!(key.kind, PerAxis | PerAxisOrIndices | PerAxisOrNull | PairPerAxis | Shape)
            {
                check_rank(&name, text)?;
            }
            let value = self.value(key.kind, text).map_err(|error| within(&name, &error))?;
            self.values.push((key.name, value));
        }
        if let Some(key) = self.op.keys().find(|key| key.is_required && !self.has(key)) {
            bail!("missing field `{}`", key.name);
        }
        // A misspelt key is reported first, since it may be why `out` is missing.
        self.out = out?;
        Ok(())
    }

    fn has(&self, key: &Key) -> bool {
        self.values.iter().any(|(name, _)| *name == key.name)
    }

    fn value(&mut self, kind: KeyKind, text: &RawValue) -> serde_json::Result<KeyValue> {
        let mut operands = |names: Vec<String>| {
            let start = self.operands.len();
            self.operands.extend(names);
            KeyValue::Operands(start..self.operands.len())
        };
        Ok(match kind {
            KeyKind::NumberOrCoefficients => {
                match number::parse(text) {
                    Ok(number) => KeyValue::Number(number),
                    Err(_) => operands(vec![String::deserialize(text).map_err(|_| {
                        Error::custom("expected a number, or the name of a tensor")
                    })?]),
                }
            }
            KeyKind::Operand
            | KeyKind::Boxes
            | KeyKind::Bits
            | KeyKind::Indices
            | KeyKind::Condition
            | KeyKind::Coefficients => operands(vec![String::deserialize(text)?]),
            KeyKind::IntOrIndex => match i64::deserialize(text) {
                Ok(number) => KeyValue::Int(number),
                Err(_) => operands(vec![String::deserialize(text).map_err(|_| {
                    Error::custom("expected a whole number, or the name of a tensor")
                })?]),
            },
            KeyKind::Operands => operands(Vec::deserialize(text)?),
            KeyKind::Int | KeyKind::Axis => KeyValue::Int(i64::deserialize(text)?),
            KeyKind::Ints | KeyKind::Axes | KeyKind::PerAxis => {
                KeyValue::Ints(Vec::deserialize(text)?)
            }
            KeyKind::PerAxisOrIndices => match NameOrList::deserialize(text)? {
                NameOrList::Name(name) => operands(vec![name]),
                NameOrList::List(list) => KeyValue::Ints(list),
            },
            KeyKind::PerAxisOrNull => KeyValue::Nullable(Vec::deserialize(text)?),
            KeyKind::PairPerAxis => KeyValue::Pairs(Vec::deserialize(text)?),
            KeyKind::Shape => KeyValue::Shape(Vec::deserialize(text)?),
            KeyKind::Flag => KeyValue::Flag(bool::deserialize(text)?),
            KeyKind::Number => KeyValue::Number(number::parse(text)?),
            KeyKind::DType => KeyValue::DType(dtype(text)?),
            KeyKind::Word(words) => KeyValue::Word(word(text, words)?),
        })
    }
}

pub fn dtype(text: &RawValue) -> serde_json::Result<DType> {
    let names: Vec<_> = DType::ALL.iter().map(|dtype| dtype.name()).collect();
    Ok(DType::ALL[word(text, &names)?])
}

fn word(text: &RawValue, words: &[&str]) -> serde_json::Result<usize> {
    let given = String::deserialize(text)?;
    let unknown =
        || Error::custom(format!("unknown word `{given}`, expected one of {}", words.join(", ")));
    words.iter().position(|word| *word == given).ok_or_else(unknown)
}

fn one_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    match &names.map(|name| format!("`{name}`")).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        names => format!("one of {}", names.join(", ")),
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
