//! Reading JSON files, and the containers that a plan has and serde lacks.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use anyhow::{anyhow, ensure};
use restride::MAX_RANK;
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub const MAX_BYTES: u64 = 64 << 20;
/// A line may be all of a file, so a message quotes this many bytes on each side of a mistake.
const QUOTED_BYTES: usize = 40;

/// `what` names the kind of file.
pub fn text<'a>(bytes: &'a [u8], what: &str) -> anyhow::Result<Cow<'a, str>> {
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{what} may have at most {} MiB", MAX_BYTES >> 20);
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "this is not {} text", encoding.name());
    Ok(text)
}

/// The object that is all of a file. An error of syntax quotes its line.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> anyhow::Result<T> {
    serde_json::from_str(text).map(|Object(value)| value).map_err(|error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).filter(|_| error.is_syntax());
        let Some(line) = line.map(str::as_bytes) else { return error.into() };
        let end = line.len().min(error.column() + QUOTED_BYTES);
        let quote = String::from_utf8_lossy(&line[end.saturating_sub(2 * QUOTED_BYTES)..end]);
        let at = error.column().saturating_sub(1).min(line.len());
        let token = String::from_utf8_lossy(&line[at.saturating_sub(1)..line.len().min(at + 3)])
            .to_lowercase();
        let hint = match line.get(at) {
            Some(b'/' | b'#') => "; JSON has no comments",
            _ if token.contains("nan") || token.contains("inf") => {
                r#"; write "nan", "inf" or "-inf", in quotes"#
            }
            _ => "",
        };
        anyhow!("{error}, in `{}`{hint}", quote.trim())
    })
}

/// Refuses a list with an entry for each axis, if no tensor has that many. It counts them without keeping them.
pub fn check_rank(key: &str, value: &RawValue) -> anyhow::Result<()> {
    let is_list = value.get().starts_with('[');
    let count = if is_list { Vec::<IgnoredAny>::deserialize(value)?.len() } else { 0 };
    ensure!(count <= 2 * MAX_RANK, "`{key}`: rank {count} is above the limit of {MAX_RANK}");
    Ok(())
}

/// An error's text without its position, which would count from the start of a value, not of the file.
pub fn cause(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&position).into()
}

pub fn within(key: &str, error: &serde_json::Error) -> anyhow::Error {
    anyhow!("`{key}`: {}", cause(error))
}

/// An object's entries in order. A map would hide a key that is given twice.
pub struct Entries<T, K = String>(pub Vec<(K, T)>);

impl<T, K> Default for Entries<T, K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>, K: Deserialize<'de>> Deserialize<'de> for Entries<T, K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect<T, K>(PhantomData<(T, K)>);

        impl<'de, T: Deserialize<'de>, K: Deserialize<'de>> Visitor<'de> for Collect<T, K> {
            type Value = Entries<T, K>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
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
