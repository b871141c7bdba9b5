//! NumPy's `.npy` files.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use memmap2::MmapMut;
use npyz::WriterBuilder;
use restride::{Context, DType, Layout, Tensor};

use crate::dtypes;

/// NumPy's own limit. A plain array's header is far shorter, and has two brackets.
const MAX_HEADER_BYTES: usize = 10_000;
const MAX_BRACKETS: usize = 8;

/// The parser's time doubles with each level of brackets.
fn check_header(file: &[u8]) -> Result<()> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]) as usize, rest),
        Some([_, _, a, b, c, d, rest @ ..]) => {
            (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest)
        }
        _ => bail!("this is not a .npy file"),
    };
    ensure!(
        length <= MAX_HEADER_BYTES,
        "a header of {length} bytes is above the limit of {MAX_HEADER_BYTES}"
    );
    let header = rest.get(..length).context("the file ends inside its header")?;
    let brackets = header.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= MAX_BRACKETS, "records are not supported");
    Ok(())
}

/// What a file's header says of the data that follows it.
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    start: usize,
    is_big_endian: bool,
    /// `None` in C order.
    strides: Option<Vec<isize>>,
}

impl Array {
    pub fn parse(file: &[u8]) -> Result<Self> {
        check_header(file)?;
        let mut data = file;
        // The parser draws its errors over several lines.
        let header = npyz::NpyHeader::from_reader(&mut data).map_err(|error| {
            anyhow!(error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
        })?;
        let npyz::DType::Plain(stored) = header.dtype() else { bail!("records are not supported") };
        let dtype =
            dtypes::from_npy(&stored).with_context(|| format!("type {stored} is not supported"))?;
        let shape = header.shape().iter().map(|&length| length.try_into());
        let shape = shape.collect::<Result<Vec<usize>, _>>()?;
        let bytes = shape.iter().try_fold(dtype.size(), |bytes, &length| bytes.checked_mul(length));
        let bytes = bytes.context("the shape is too large for any tensor")?;
        let cause = if data.len() < bytes { "the file is cut off" } else { "the file is too long" };
        let len = data.len();
        ensure!(len == bytes, "{cause}: it has {len} bytes of data, and its header says {bytes}");
        let strides = header.strides().iter().map(|&stride| stride as isize).collect();
        Ok(Self {
            dtype,
            shape,
            start: file.len() - bytes,
            is_big_endian: stored.endianness() == npyz::Endianness::Big,
            strides: (header.order() == npyz::Order::Fortran).then_some(strides),
        })
    }

    /// The data is never in memory more than twice.
    pub fn upload(self, gpu: &Context, mut file: MmapMut) -> Result<Tensor> {
        let data = file.get_mut(self.start..).context("the file has changed")?;
        if self.is_big_endian {
            data.chunks_mut(self.dtype.size()).for_each(<[u8]>::reverse);
        }
        let tensor = gpu.upload_bytes(data, self.dtype, &self.shape, Layout::Dense)?;
        drop(file);
        let Some(strides) = self.strides else { return Ok(tensor) };
        let mut batch = gpu.batch();
        let row_major = batch.output(&tensor.strided(0, self.shape, strides)?)?;
        batch.submit()?.wait()?;
        Ok(row_major)
    }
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
