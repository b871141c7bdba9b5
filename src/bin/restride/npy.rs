//! NumPy's `.npy` files.

use std::io::Write;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use memmap2::MmapMut;
use npyz::{TypeChar, WriterBuilder};
use restride::{Context, Layout, Tensor};

use crate::dtypes;
use crate::source::Header;

/// NumPy's own limit. A plain array's header is far shorter, and has two brackets.
const MAX_HEADER_BYTES: usize = 10_000;
const MAX_BRACKETS: usize = 8;
/// The most bytes before the data.
pub const MAX_START_BYTES: u64 = MAX_HEADER_BYTES as u64 + 12;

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
    pub header: Header,
    start: usize,
    is_big_endian: bool,
    /// In Fortran order, the shape and strides of the stored data. A last axis goes over an element's parts.
    fortran: Option<(Vec<usize>, Vec<isize>)>,
}

impl Array {
    /// `file` is the start of a file of `file_len` bytes.
    pub fn parse(file: &[u8], file_len: usize) -> Result<Self> {
        check_header(file)?;
        let mut data = file;
        // The parser draws its errors over several lines.
        let header = npyz::NpyHeader::from_reader(&mut data).map_err(|error| {
            anyhow!(error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
        })?;
        let npyz::DType::Plain(stored) = header.dtype() else { bail!("records are not supported") };
        let size =
            stored.num_bytes().filter(|&size| size > 0 && stored.type_char() != TypeChar::Object);
        let size = size.with_context(|| format!("type {stored} is not supported"))?;
        // Each part of a foreign element has its own byte order.
        let part = match stored.type_char() {
            TypeChar::Complex => size / 2,
            TypeChar::UnicodeStr => 4,
            _ => size,
        };
        let own = dtypes::from_npy(&stored);
        let dtype = own.unwrap_or(dtypes::unsigned(part));
        let shape = header.shape().iter().map(|&length| length.try_into());
        let shape = shape.collect::<Result<Vec<usize>, _>>()?;
        let bytes = shape.iter().try_fold(size, |bytes, &length| bytes.checked_mul(length));
        let bytes = bytes.context("the shape is too large for any tensor")?;
        let start = file.len() - data.len();
        let len = file_len.saturating_sub(start);
        let cause = if len < bytes { "the file is cut off" } else { "the file is too long" };
        ensure!(len == bytes, "{cause}: it has {len} bytes of data, and its header says {bytes}");
        let parts = size / dtype.size();
        let strides =
            header.strides().iter().map(|&stride| (stride as isize).wrapping_mul(parts as isize));
        let axes = shape.iter().copied().zip(strides).chain((parts > 1).then_some((parts, 1)));
        let fortran = (header.order() == npyz::Order::Fortran).then(|| axes.unzip());
        let (foreign, mut shape) =
            (own.is_none().then(|| (stored.to_string(), shape.clone())), shape);
        match shape.last_mut() {
            Some(last) => *last = last.saturating_mul(parts),
            None => shape.extend((parts > 1).then_some(parts)),
        }
        let is_big_endian = stored.endianness() == npyz::Endianness::Big;
        Ok(Self {
            header: Header { dtype, shape, layout: Layout::Dense, foreign, block_format: None },
            start,
            is_big_endian,
            fortran,
        })
    }

    /// The data is never in memory more than twice.
    pub fn upload(self, gpu: &Context, mut file: MmapMut) -> Result<Tensor> {
        let Header { dtype, shape, layout, .. } = self.header;
        let data = file.get_mut(self.start..).context("the file has changed")?;
        if self.is_big_endian {
            data.chunks_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        let tensor = gpu.upload_bytes(data, dtype, &shape, layout)?;
        drop(file);
        let Some((stored, strides)) = self.fortran else { return Ok(tensor) };
        let mut batch = gpu.batch();
        let row_major = batch.output(&tensor.strided(0, stored, strides)?)?;
        batch.submit()?.wait()?;
        Ok(row_major.reshape(shape)?)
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

pub fn write(file: impl Write, outputs: &[(&str, Tensor)]) -> Result<()> {
    let (dtype, tensor) = (type_of(outputs)?, &outputs[0].1);
    let shape: Vec<_> = tensor.storage_shape().iter().map(|&length| length as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    Ok(header.writer(file).write_header_only()?.write_all(&tensor.to_bytes()?)?)
}
