//! The words that stand for types and options in a plan.

use restride::DType;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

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
