//! A number in a plan, read exactly.

use restride::{DType, Scalar};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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
