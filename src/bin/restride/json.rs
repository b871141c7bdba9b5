//! The JSON values that a plan has and serde lacks.

use std::fmt;
use std::marker::PhantomData;

use restride::{DType, Scalar};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Only a constant's data may be longer. Parsed, a list takes many times the bytes of its text.
const MOST_VALUE_BYTES: usize = 4 << 20;

pub fn check_length(what: &str, value: &RawValue) -> anyhow::Result<()> {
    anyhow::ensure!(
        value.get().len() <= MOST_VALUE_BYTES,
        "{what} may have at most {} MiB of text",
        MOST_VALUE_BYTES >> 20
    );
    Ok(())
}

/// An error's text without its position, which would count from the start of a value, not of the file.
pub fn cause(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&position).into()
}

pub fn within(key: &str, error: &serde_json::Error) -> anyhow::Error {
    anyhow::anyhow!("`{key}`: {}", cause(error))
}

/// An object's entries in order. A map would hide a key that is given twice.
pub struct Entries<T>(pub Vec<(String, T)>);

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Collect<T> {
            type Value = Entries<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries<T>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Entries)
            }
        }

        deserializer.deserialize_map(Collect(PhantomData))
    }
}

/// A `T` from an object. A derived `Deserialize` would also take a list of its fields.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name or a list")]
pub enum NameOrList<T> {
    Name(String),
    List(Vec<T>),
}

/// A number, a boolean, `"nan"`, `"inf"` or `"-inf"`.
///
/// It is read from its text, because serde would round a long integer and refuse a huge float.
#[derive(Clone, Copy)]
pub struct Number {
    nearest: f64,
    /// The exact value, if that is a whole number of a size that some type holds.
    whole: Option<i128>,
}

impl Default for Number {
    fn default() -> Self {
        Self { nearest: 0.0, whole: Some(0) }
    }
}

impl Number {
    pub fn for_type(self, dtype: DType) -> anyhow::Result<Scalar> {
        let is_float = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64);
        match self.whole {
            // Zero goes on as a float, which keeps its sign.
            Some(whole) if whole != 0 || !is_float => Ok(whole.into()),
            _ if is_float => Ok(self.nearest.into()),
            _ => anyhow::bail!(
                "{dtype} cannot hold the value, which is about {:?}, exactly",
                self.nearest
            ),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match <&RawValue>::deserialize(deserializer)?.get() {
            "true" => "1",
            "false" => "0",
            word @ ("\"nan\"" | "\"inf\"" | "\"-inf\"") => word.trim_matches('"'),
            text => text,
        };
        let expected =
            |_| D::Error::custom(r#"expected a number, a boolean, "nan", "inf" or "-inf""#);
        Ok(Self { nearest: text.parse().map_err(expected)?, whole: whole_number(text) })
    }
}

fn whole_number(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{integer}{fraction}");
    let significant = digits.trim_end_matches('0');
    if significant.trim_start_matches('-').is_empty() {
        return Some(0);
    }
    let zeros = exponent
        .parse::<i64>()
        .ok()?
        .checked_add(integer.len() as i64 - significant.len() as i64)?;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(zeros.try_into().ok()?)?)
}

/// A type that a plan gives by one of a few words.
pub trait Worded: Copy {
    fn words() -> Vec<(&'static str, Self)>;
}

#[derive(Clone, Copy, Default)]
pub struct Word<T>(pub T);

impl<'de, T: Worded> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (given, words) = (String::deserialize(deserializer)?, T::words());
        words.iter().find(|(word, _)| *word == given).map(|&(_, value)| Self(value)).ok_or_else(
            || {
                let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
                D::Error::custom(format!(
                    "unknown word `{given}`, expected one of {}",
                    words.join(", ")
                ))
            },
        )
    }
}

impl Worded for DType {
    fn words() -> Vec<(&'static str, Self)> {
        Self::ALL.iter().map(|&dtype| (dtype.name(), dtype)).collect()
    }
}

impl Worded for restride::Bounds {
    fn words() -> Vec<(&'static str, Self)> {
        vec![("skip", Self::Skip), ("clamp", Self::Clamp), ("error", Self::Error)]
    }
}

impl Worded for restride::Reduce {
    fn words() -> Vec<(&'static str, Self)> {
        vec![
            ("replace", Self::Replace),
            ("sum", Self::Sum),
            ("mean", Self::Mean),
            ("mul", Self::Mul),
            ("min", Self::Min),
            ("max", Self::Max),
        ]
    }
}

impl Worded for restride::BlockOrder {
    fn words() -> Vec<(&'static str, Self)> {
        vec![("dcr", Self::Dcr), ("crd", Self::Crd)]
    }
}

impl Worded for Option<restride::PadMode> {
    fn words() -> Vec<(&'static str, Self)> {
        use restride::PadMode::{Edge, Reflect, Symmetric, Wrap};
        vec![
            ("constant", None),
            ("reflect", Some(Reflect)),
            ("symmetric", Some(Symmetric)),
            ("edge", Some(Edge)),
            ("wrap", Some(Wrap)),
        ]
    }
}
