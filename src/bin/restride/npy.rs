//! NumPy's `.npy` files.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use memmap2::MmapMut;
use npyz::WriterBuilder;
use restride::{Context, Layout, Tensor};

use crate::dtypes;

/// NumPy's own limit. A plain array's header is far shorter, and has two brackets.
const MOST_HEADER_BYTES: usize = 10_000;
const MOST_BRACKETS: usize = 8;

/// The parser's time doubles with each level of brackets, and it multiplies lengths unchecked.
fn check_header(file: &[u8]) -> Result<()> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]) as usize, rest),
        Some([_, _, a, b, c, d, rest @ ..]) => {
            (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest)
        }
        _ => bail!("this is not a .npy file"),
    };
    ensure!(
        length <= MOST_HEADER_BYTES,
        "a header of {length} bytes is above the limit of {MOST_HEADER_BYTES}"
    );
    let header = rest.get(..length).context("the file ends inside its header")?;
    let brackets = header.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= MOST_BRACKETS, "records are not supported");
    let numbers = header.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let mut numbers = numbers.map(|digits| str::from_utf8(digits).ok()?.parse::<u64>().ok());
    let product = numbers.try_fold(1u64, |product, number| product.checked_mul(number?.max(1)));
    product.map(drop).context("the shape is too large for any tensor")
}

/// The data is never in memory more than twice.
pub fn upload(gpu: &Context, mut file: MmapMut) -> Result<Tensor> {
    let mut bytes = &file[..];
    check_header(bytes)?;
    let header = npyz::NpyHeader::from_reader(&mut bytes)?;
    let npyz::DType::Plain(stored) = header.dtype() else { bail!("records are not supported") };
    let dtype =
        dtypes::from_npy(&stored).with_context(|| format!("type {stored} is not supported"))?;
    let shape = header
        .shape()
        .iter()
        .map(|&length| length.try_into())
        .collect::<Result<Vec<usize>, _>>()?;

    let start = file.len() - bytes.len();
    let data = &mut file[start..];
    // The upload refuses anything larger without reading it.
    if stored.endianness() == npyz::Endianness::Big
        && data.len() as u64 <= gpu.limits().max_tensor_bytes
    {
        data.chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    let tensor = gpu.upload_bytes(data, dtype, &shape, Layout::Dense)?;
    drop(file);
    if header.order() == npyz::Order::C {
        return Ok(tensor);
    }
    let strides: Vec<_> = header.strides().iter().map(|&stride| stride as isize).collect();
    let mut batch = gpu.batch();
    let row_major = batch.output(&tensor.strided(0, shape, strides)?)?;
    batch.submit()?.wait()?;
    Ok(row_major)
}

/// The type of the only output.
pub fn type_of(outputs: &[(&str, Tensor)]) -> Result<npyz::DType> {
    let [(_, tensor)] = outputs else {
        bail!("a .npy file holds one tensor, but the plan has {} outputs", outputs.len())
    };
    let dtype = dtypes::to_npy(tensor.dtype()).map(npyz::DType::Plain);
    dtype.with_context(|| format!("a .npy file cannot hold {}", tensor.dtype()))
}

pub fn write(path: &Path, outputs: &[(&str, Tensor)]) -> Result<()> {
    let (dtype, tensor) = (type_of(outputs)?, &outputs[0].1);
    let shape: Vec<_> = tensor.storage_shape().iter().map(|&length| length as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    Ok(header.writer(File::create(path)?).write_header_only()?.write_all(&tensor.to_bytes()?)?)
}
