//! A number in a plan, read exactly.

use restride::schema::Number;
use serde::de::Error;
use serde_json::value::RawValue;

/// A number, a boolean, `"nan"`, `"inf"` or `"-inf"`.
///
/// It is read from its text, because serde would round a long integer and refuse a huge float.
pub fn parse(text: &RawValue) -> serde_json::Result<Number> {
    let text = match text.get() {
        "true" => "1",
        "false" => "0",
        word @ ("\"nan\"" | "\"inf\"" | "\"-inf\"") => word.trim_matches('"'),
        text => text,
    };
    let expected = |_| Error::custom(r#"expected a number, a boolean, "nan", "inf" or "-inf""#);
    Ok(Number { nearest: text.parse().map_err(expected)?, whole: whole_number(text) })
}

fn whole_number(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{integer}{fraction}");
    let significant = digits.trim_end_matches('0');
    if significant.trim_start_matches('-').is_empty() {
        return Some(0);
    }
    let shift = integer.len() as i64 - significant.len() as i64;
    let zeros = exponent.parse::<i64>().ok()?.checked_add(shift)?;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(zeros.try_into().ok()?)?)
}
