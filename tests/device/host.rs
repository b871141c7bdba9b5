//! A tensor on the host, as plainly as possible. It shares no code with the library.

use restride::{Context, DType, Layout, Tensor};

#[derive(Clone, Debug)]
pub struct Host {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub layout: Layout,
    /// Each element's bits, row-major.
    pub data: Vec<u64>,
}

/// Every coordinate of `shape`, in row-major order.
pub fn coordinates(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let shape = shape.to_vec();
    (0..shape.iter().product()).map(move |mut index: usize| {
        let mut at = shape.clone();
        for coordinate in at.iter_mut().rev() {
            (index, *coordinate) = (index / *coordinate, index % *coordinate);
        }
        at
    })
}

impl Host {
    /// A tensor of this one's type and layout.
    pub fn tabulate(&self, shape: &[usize], element: impl FnMut(Vec<usize>) -> u64) -> Self {
        Self { shape: shape.to_vec(), data: coordinates(shape).map(element).collect(), ..*self }
    }

    pub fn index(&self, at: &[usize]) -> usize {
        assert!(
            at.len() == self.shape.len()
                && at.iter().zip(&self.shape).all(|(at, length)| at < length)
        );
        at.iter().zip(&self.shape).fold(0, |index, (at, length)| index * length + at)
    }

    pub fn get(&self, at: &[usize]) -> u64 {
        self.data[self.index(at)]
    }

    /// The bytes in memory. `spare` goes in the lanes past a packed tensor's edges.
    pub fn storage(&self, spare: u64) -> Vec<u8> {
        let mut elements = self.data.clone();
        if self.layout == Layout::Packed {
            let mut outer = self.shape.clone();
            let (columns, rows) = (outer.pop().unwrap_or(1), outer.pop().unwrap_or(1));
            let lanes =
                coordinates(&[outer.iter().product(), rows.div_ceil(2), columns.div_ceil(2), 2, 2]);
            elements = lanes
                .map(|at| (at[0], 2 * at[1] + at[3], 2 * at[2] + at[4]))
                .map(|(plane, r, c)| {
                    if r < rows && c < columns {
                        self.data[(plane * rows + r) * columns + c]
                    } else {
                        spare
                    }
                })
                .collect();
        }
        elements
            .iter()
            .flat_map(|element| element.to_le_bytes().into_iter().take(self.dtype.size()))
            .collect()
    }

    pub fn upload(&self, gpu: &Context, spare: u64) -> Tensor {
        gpu.upload_bytes(&self.storage(spare), self.dtype, &self.shape, self.layout).unwrap()
    }
}

/// The inverse of a dense tensor's `storage`.
pub fn elements(bytes: &[u8], dtype: DType) -> Vec<u64> {
    bytes
        .chunks(dtype.size())
        .map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        .collect()
}

pub fn truncate(bits: u64, dtype: DType) -> u64 {
    bits & (u64::MAX >> (64 - 8 * dtype.size()))
}

/// The value of an element of an integer type.
pub fn integer(bits: u64, dtype: DType) -> i128 {
    match dtype {
        DType::I8 => (bits as i8).into(),
        DType::I16 => (bits as i16).into(),
        DType::I32 => (bits as i32).into(),
        DType::I64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

pub fn float(bits: u64, dtype: DType) -> Option<f32> {
    match dtype {
        DType::F32 => Some(f32::from_bits(bits as u32)),
        DType::F16 => Some(restride::f16::from_bits(bits as u16).to_f32()),
        DType::BF16 => Some(restride::bf16::from_bits(bits as u16).to_f32()),
        _ => None,
    }
}

pub fn float_bits(value: f32, dtype: DType) -> u64 {
    match dtype {
        DType::F16 => restride::f16::from_f32(value).to_bits().into(),
        DType::BF16 => restride::bf16::from_f32(value).to_bits().into(),
        _ => value.to_bits().into(),
    }
}
