//! Seeded inputs, on the device and on the host.

use restride::{Context, DType, Layout, Result, Tensor};

/// A tensor, and the host's copy of its storage.
pub struct Data {
    pub tensor: Tensor,
    pub bytes: Vec<u8>,
}

impl Data {
    /// The bits of an element.
    pub fn at(&self, position: &[usize]) -> u32 {
        let (shape, size) = (self.tensor.shape(), self.tensor.dtype().size());
        let row_major =
            |at: &[usize]| at.iter().zip(shape).fold(0, |index, (at, length)| index * length + at);
        let index = match (self.tensor.layout(), position, shape) {
            (Layout::Packed, [outer @ .., row, column], [.., rows, columns]) => {
                let texel = (row_major(outer) * rows.div_ceil(2) + row / 2) * columns.div_ceil(2)
                    + column / 2;
                4 * texel + 2 * (row % 2) + column % 2
            }
            _ => row_major(position),
        };
        self.bytes[index * size..][..size]
            .iter()
            .rfold(0, |bits, &byte| bits << 8 | u32::from(byte))
    }
}

pub struct Inputs<'a> {
    pub gpu: &'a Context,
    pub rng: fastrand::Rng,
    scale: f64,
    /// The size of all that has been made.
    pub bytes: usize,
    /// Without data, a case can only be planned.
    pub has_data: bool,
}

impl<'a> Inputs<'a> {
    pub fn new(gpu: &'a Context, scale: f64) -> Self {
        Self { gpu, rng: fastrand::Rng::with_seed(1), scale, bytes: 0, has_data: true }
    }

    pub fn scaled(&self, length: usize) -> usize {
        ((length as f64 * self.scale).round() as usize).max(1)
    }

    /// Floats are multiples of 1/1024 up to 1/128, so that their sums are exact in any order. An f16 is finite.
    pub fn data(&mut self, dtype: DType, shape: &[usize], layout: Layout) -> Result<Data> {
        let mut bytes = self.noise(dtype, shape, layout);
        if dtype == DType::F16 {
            bytes.chunks_mut(2).for_each(|half| half[1] &= !0x40);
        }
        if dtype == DType::F32 {
            for float in bytes.chunks_mut(4) {
                float.copy_from_slice(&(f32::from(float[0] % 8 + 1) / 1024.0).to_le_bytes());
            }
        }
        self.place(bytes, dtype, shape, layout)
    }

    /// Any bits, so that a misplaced element never matches.
    pub fn floats(&mut self, shape: &[usize], layout: Layout) -> Result<Data> {
        let bytes = self.noise(DType::F32, shape, layout);
        self.place(bytes, DType::F32, shape, layout)
    }

    /// Any bytes, as `edit` leaves them.
    pub fn edited(
        &mut self,
        dtype: DType,
        shape: &[usize],
        edit: impl FnOnce(&mut [u8]),
    ) -> Result<Data> {
        let mut bytes = self.noise(dtype, shape, Layout::Dense);
        edit(&mut bytes);
        self.place(bytes, dtype, shape, Layout::Dense)
    }

    /// `count` distinct rows in any order.
    pub fn distinct(&mut self, count: usize, rows: usize) -> Result<Data> {
        let mut order: Vec<_> = (0..rows as u32).collect();
        self.rng.shuffle(&mut order);
        self.tuples(&order[..count], 1)
    }

    /// `count` uniform tuples into axes of `lengths`.
    pub fn indices(&mut self, count: usize, lengths: &[usize]) -> Result<Data> {
        let lengths_in_turn = lengths.iter().cycle().take(count * lengths.len());
        let indices: Vec<_> =
            lengths_in_turn.map(|&length| self.rng.u32(..length as u32)).collect();
        self.tuples(&indices, lengths.len())
    }

    pub fn tuples(&mut self, indices: &[u32], depth: usize) -> Result<Data> {
        self.place(
            bytemuck::cast_slice(indices).to_vec(),
            DType::I32,
            &[indices.len() / depth, depth],
            Layout::Dense,
        )
    }

    fn noise(&mut self, dtype: DType, shape: &[usize], layout: Layout) -> Vec<u8> {
        let length = layout.storage_shape(shape).iter().product::<usize>() * dtype.size();
        let mut bytes = vec![0; if self.has_data { length } else { 0 }];
        self.rng.fill(&mut bytes);
        bytes
    }

    fn place(
        &mut self,
        bytes: Vec<u8>,
        dtype: DType,
        shape: &[usize],
        layout: Layout,
    ) -> Result<Data> {
        self.bytes += bytes.len();
        let tensor = if self.has_data {
            self.gpu.upload_bytes(&bytes, dtype, shape, layout)
        } else {
            self.gpu.allocate(dtype, shape, layout)
        };
        Ok(Data { tensor: tensor?, bytes })
    }
}
