//! The tensors of a GGUF file.

use std::io::{Cursor, ErrorKind};

use anyhow::{Context, Result, anyhow};
use gguf_rs_lib::prelude::{GGUFError, GGUFFileReader, GGUFTensorType};
use restride::{DType, Layout};

use crate::source::{Header, Source};

/// A quantised tensor comes as u8 rows of its blocks. Axes are in NumPy's order, the reverse of the file's.
pub fn tensors(bytes: &[u8]) -> Result<Vec<(String, Source<'_>)>> {
    let file = GGUFFileReader::new(Cursor::new(bytes)).map_err(explain)?;
    let mut found = Vec::new();
    for info in file.tensor_infos() {
        let (stored, size) = (info.tensor_type(), info.checked_expected_data_size()?);
        // The reader has checked that the data lies inside the file.
        let data =
            &bytes[(file.tensor_data_offset() + info.data_offset()) as usize..][..size as usize];
        let mut shape: Vec<_> =
            info.shape().dims().iter().rev().map(|&length| length as usize).collect();
        let dtype =
            DType::ALL.iter().find(|dtype| dtype.name().eq_ignore_ascii_case(stored.name()));
        if let Some(last) = shape.last_mut().filter(|_| dtype.is_none()) {
            *last = bytes_of(stored, *last).with_context(|| format!("`{}`", info.name()))?;
        }
        let header = Header {
            dtype: dtype.copied().unwrap_or(DType::U8),
            shape,
            layout: Layout::Dense,
            foreign: None,
            block_format: dtype.is_none().then(|| stored.name().to_lowercase()),
        };
        found.push((info.name().into(), Source::Gguf(header, data)));
    }
    Ok(found)
}

fn bytes_of(stored: GGUFTensorType, values: usize) -> Result<usize> {
    let bytes = stored.checked_calculate_size(values as u64);
    Ok(bytes.with_context(|| format!("type {} is not supported", stored.name()))? as usize)
}

fn explain(error: GGUFError) -> anyhow::Error {
    match error {
        GGUFError::UnexpectedEof => anyhow!("the file is cut off"),
        GGUFError::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            anyhow!("the file ends inside its header")
        }
        GGUFError::InvalidMagic { .. } => anyhow!("this is not a GGUF file"),
        GGUFError::UnsupportedVersion(version) if version.swap_bytes() == 3 => {
            anyhow!("a big-endian GGUF file is not supported")
        }
        // It already says its cause, which the chain would repeat.
        other => anyhow!("{other}"),
    }
}
