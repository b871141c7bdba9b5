//! What a tensor is, apart from its data: type, shape and layout.

use super::{DType, Fault, Result};

/// The most axes that an op's data and result may have.
///
/// Indices and updates can need more than the data has, so those may have twice as many.
pub const MAX_RANK: usize = 16;

/// A bound on the product of a shape's non-zero axes. It keeps every stride, in bytes and in either
/// layout, inside an `i64`, also for an empty tensor, which no memory limit constrains.
const MAX_VOLUME: usize = usize::MAX >> if usize::BITS == 64 { 8 } else { 3 };

/// How a tensor's elements are arranged in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Row-major.
    #[default]
    Dense,
    /// TensorFlow.js's: each 2x2 block of the last two axes is one texel, with the lanes
    /// `[r,c] [r,c+1] [r+1,c] [r+1,c+1]`. Lanes past an odd edge are ignored on input and zero in
    /// every output.
    Packed,
}

impl Layout {
    /// The shape of the dense array that stores a tensor of `shape`. For [`Layout::Packed`] that is
    /// `[..., ceil(rows/2), ceil(cols/2), 4]`, where rank 1 counts as `[1, n]` and rank 0 as `[1, 1]`.
    pub fn storage_shape(self, shape: &[usize]) -> Vec<usize> {
        match (self, shape) {
            (Self::Dense, _) => shape.to_vec(),
            (Self::Packed, []) => vec![1, 1, 4],
            (Self::Packed, [columns]) => vec![1, columns.div_ceil(2), 4],
            (Self::Packed, [outer @ .., rows, columns]) => {
                [outer, &[rows.div_ceil(2), columns.div_ceil(2), 4]].concat()
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Spec {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub layout: Layout,
}

impl Spec {
    pub fn new(dtype: DType, shape: Vec<usize>, layout: Layout) -> Result<Self, Fault> {
        Fault::check_rank(shape.len(), MAX_RANK)?;
        Self::of_operand(dtype, shape, layout)
    }

    /// For a tensor that may turn out to be indices or updates.
    pub fn of_operand(dtype: DType, shape: Vec<usize>, layout: Layout) -> Result<Self, Fault> {
        Fault::check_rank(shape.len(), 2 * MAX_RANK)?;
        let volume = shape.iter().try_fold(1usize, |volume, &n| volume.checked_mul(n.max(1)));
        if volume.is_none_or(|volume| volume > MAX_VOLUME) {
            let shape = shape.iter().map(|&n| n as u128).collect();
            return Err(Fault::ShapeOverflows { shape });
        }
        Ok(Self { dtype, shape, layout })
    }

    pub fn with_shape(&self, shape: Vec<usize>) -> Result<Self, Fault> {
        Self::new(self.dtype, shape, self.layout)
    }

    pub fn with_layout(&self, layout: Layout) -> Self {
        Self { layout, ..self.clone() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub fn storage_bytes(&self) -> u64 {
        let elements = match self.layout {
            Layout::Dense => self.len(),
            Layout::Packed => self.layout.storage_shape(&self.shape).iter().product(),
        };
        elements as u64 * self.dtype.size() as u64
    }

    /// Refuses a tensor that one allocation cannot hold.
    pub fn check_size(&self, limit: u64) -> Result<(), Fault> {
        let bytes = self.storage_bytes();
        let too_large = || Fault::TooLarge { shape: self.shape.clone(), bytes, limit };
        if bytes > limit { Err(too_large()) } else { Ok(()) }
    }

    /// Refuses storage of another length.
    pub fn check_data(&self, storage: &[u8]) -> Result<(), Fault> {
        let size =
            if storage.len().is_multiple_of(self.dtype.size()) { self.dtype.size() } else { 1 };
        Fault::check_length("data", storage.len() / size, self.storage_bytes() as usize / size)
    }

    /// Refuses a window that does not lie inside the tensor.
    pub fn check_window(&self, start: &[usize], shape: &[usize]) -> Result<(), Fault> {
        Fault::check_length("start", start.len(), self.rank())?;
        Fault::check_length("size", shape.len(), self.rank())?;
        for (axis, &length) in self.shape.iter().enumerate() {
            let (start, size) = (start[axis], shape[axis]);
            if start > length || size > length - start {
                let (start, size) = (start as i128, size as i128);
                return Err(Fault::WindowOutside { axis, start, size, length });
            }
        }
        Ok(())
    }
}
