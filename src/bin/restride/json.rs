//! The JSON containers that a plan has and serde lacks.

use std::fmt;
use std::marker::PhantomData;

use anyhow::{anyhow, ensure};
use restride::MAX_RANK;
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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
