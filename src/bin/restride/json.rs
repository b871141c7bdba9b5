//! The JSON values that a plan has and serde lacks.

use std::fmt;
use std::marker::PhantomData;

use restride::{DType, Scalar};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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

/// A number, a boolean, `"nan"`, `"inf"` or `"-inf"`.
///
/// It is read from its text, because serde would round a long integer and refuse a huge float.
#[derive(Clone, Copy, Default)]
pub struct Number(pub Scalar);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let whole = match text.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
            _ => text,
        };
        Ok(Self(match (text, whole.parse::<i128>(), text.parse::<f64>()) {
            ("true", ..) => true.into(),
            ("false", ..) => false.into(),
            ("\"nan\"", ..) => f64::NAN.into(),
            ("\"inf\"", ..) => f64::INFINITY.into(),
            ("\"-inf\"", ..) => f64::NEG_INFINITY.into(),
            // Zero goes on as a float, which keeps its sign.
            (_, Ok(integer), _) if integer != 0 => integer.into(),
            (.., Ok(float)) => float.into(),
            _ => {
                return Err(D::Error::custom(
                    r#"expected a number, a boolean, "nan", "inf" or "-inf""#,
                ));
            }
        }))
    }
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
