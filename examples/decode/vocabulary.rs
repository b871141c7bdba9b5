//! GPT-2's tokens as text.

use std::collections::HashMap;
use std::path::Path;

use crate::Result;

/// Each token's spelling. There are none if the file is missing.
pub fn read(path: &Path) -> Result<HashMap<i32, String>> {
    if !path.exists() {
        eprintln!("there is no {}, so tokens are shown as numbers", path.display());
        return Ok(HashMap::new());
    }
    let tokens: HashMap<String, i32> = serde_json::from_slice(&std::fs::read(path)?)?;
    Ok(tokens.into_iter().map(|(spelling, token)| (token, spelling)).collect())
}

/// A spelling has a character for each byte. The bytes that do not print are numbered from 256 on.
pub fn text(spellings: &HashMap<i32, String>, tokens: &[i32]) -> String {
    let unprintable = Vec::from_iter((0..=32).chain(127..=160).chain([173]));
    let byte =
        |own: char| u8::try_from(own).ok().or_else(|| unprintable.get(own as usize - 256).copied());
    let spelling =
        |token: &i32| spellings.get(token).cloned().unwrap_or_else(|| format!("<{token}>"));
    let spelt = String::from_iter(tokens.iter().map(spelling));
    String::from_utf8_lossy(&Vec::from_iter(spelt.chars().filter_map(byte))).into()
}
