//! Tensors on the device, and their views.

mod read;
mod storage;

use std::fmt;
use std::sync::Arc;

pub(crate) use read::{check_element, check_room, zeroed};
pub(crate) use storage::{Backing, Identity, Storage};

use super::Context;
use crate::map::{Axis, Map, Slot, Stage, Stride, View};
use crate::types::{DType, Fault, Layout, Result, Spec};
use crate::vulkan::Block;

/// A tensor in device memory, or a view of one.
///
/// Clones and views share the memory. Everything that is done with it takes effect in the order of
/// submission, so there is no need to wait for a batch before using or reading its outputs.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) storage: Arc<Storage>,
    pub(crate) spec: Spec,
    stage: Stage,
    /// Whether this is all of the tensor that was made or borrowed.
    is_whole: bool,
}

impl Tensor {
    pub(crate) fn allocate(context: &Context, spec: Spec) -> Result<Self> {
        let block = context.runtime.allocate(spec.storage_bytes())?;
        Ok(Self::new(context, spec, block))
    }

    pub(crate) fn new(context: &Context, spec: Spec, block: Arc<Block>) -> Self {
        Self::at(context, spec, Backing::Own(block), 0)
    }

    /// A whole tensor that begins `offset` bytes into `memory`.
    pub(crate) fn at(context: &Context, spec: Spec, memory: Backing, offset: u64) -> Self {
        let stage = Stage { offset: offset as i64 / spec.dtype.bytes(), ..Stage::storage(&spec) };
        let storage = Storage::new(context, memory, spec.storage_bytes());
        Self { storage, stage, spec, is_whole: true }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.spec.dtype
    }

    /// The logical shape.
    pub fn shape(&self) -> &[usize] {
        &self.spec.shape
    }

    /// The layout.
    pub fn layout(&self) -> Layout {
        self.spec.layout
    }

    /// The shape of the array that a download gives. See [`Layout::storage_shape`].
    pub fn storage_shape(&self) -> Vec<usize> {
        self.layout().storage_shape(self.shape())
    }

    /// The distance in elements between neighbours along each axis, as [`strided`](Self::strided) takes
    /// them. An axis shorter than 2 may have any. A packed tensor has none.
    pub fn strides(&self) -> Option<Vec<isize>> {
        let strides = self.stage.axes.iter().map(|axis| axis.stride.linear as isize);
        (self.layout() == Layout::Dense).then(|| strides.collect())
    }

    /// The context that the tensor belongs to.
    pub fn context(&self) -> &Context {
        &self.storage.context
    }

    /// A view of the elements from `start` on, with `shape`, in either layout. Writing to a window
    /// of a packed tensor changes only that window's lanes.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let cache = gpu.upload(&[0u8; 6], [3, 2])?;
    /// let row = gpu.upload(&[7u8, 8], [1, 2])?;
    /// let mut batch = gpu.batch();
    /// batch.write(&row, &cache.window([1, 0], [1, 2])?)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(cache.to_vec::<u8>()?, [0, 0, 7, 8, 0, 0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn window(&self, start: impl AsRef<[usize]>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (start, shape) = (start.as_ref(), shape.as_ref());
        self.spec.check_window(start, shape).map_err(|fault| fault.in_op("window"))?;
        Ok(Self {
            storage: self.storage.clone(),
            spec: Spec { shape: shape.to_vec(), ..self.spec },
            stage: self.stage.window(start, shape),
            is_whole: self.is_whole && shape == self.shape(),
        })
    }

    /// A view of the same elements, in row-major order, with another shape. Nothing is copied.
    ///
    /// A dense, contiguous tensor takes any shape with as many elements. Another view takes those that
    /// strides can describe, and a packed tensor those that keep its last two axes. For the rest there
    /// is [`Batch::reshape_to`](crate::Batch::reshape_to).
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let qkv = gpu.upload(&[0u8; 4 * 18], [4, 18])?;
    /// let heads = qkv.window([0, 6], [4, 6])?.reshape([4, 2, 3])?;
    /// assert_eq!(heads.strides(), Some(vec![18, 3, 1]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.try_reshape(shape.as_ref()).map_err(|fault| fault.in_op("reshape"))
    }

    fn try_reshape(&self, shape: &[usize]) -> Result<Self, Fault> {
        let spec = Spec::of_operand(self.dtype(), shape.to_vec(), self.layout())?;
        let refuse = |reason| {
            let to = shape.iter().map(|&length| length as i64).collect();
            Fault::BadReshape { from: self.shape().to_vec(), to, reason }
        };
        let plane = |shape: &[usize]| [1, 0].map(|at| shape.iter().rev().nth(at).map_or(1, |&n| n));
        let stage = if spec.len() != self.spec.len() {
            return Err(refuse("the numbers of elements differ"));
        } else if self.layout() == Layout::Packed && plane(shape) != plane(self.shape()) {
            return Err(refuse("a view of a packed tensor must keep the last two axes"));
        } else if spec.is_empty() || self.contiguous_offset().is_some() {
            Stage { offset: self.stage.offset, ..Stage::storage(&spec) }
        } else {
            let view = Map::read(&self.view(Slot::Tensor(0))).as_view(shape);
            view.ok_or_else(|| refuse("no strides describe that without a copy"))?.stage
        };
        Ok(Self { storage: self.storage.clone(), spec, stage, is_whole: self.is_whole })
    }

    /// A view of a dense, contiguous tensor with any offset and strides, both in elements. Strides
    /// may be negative or zero, but every element must lie inside this tensor.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0, 1, 2, 3, 4, 5], [6])?;
    /// assert_eq!(x.strided(2, [3, 2], [-1, 3])?.to_vec::<i32>()?, [2, 5, 1, 4, 0, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn strided(
        &self,
        offset: usize,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self> {
        self.try_strided(offset, shape.as_ref(), strides.as_ref())
            .map_err(|fault| fault.in_op("strided"))
    }

    fn try_strided(
        &self,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Fault> {
        if self.layout() != Layout::Dense || !self.stage.is_contiguous() {
            return Err(Fault::NotContiguous);
        }
        Fault::check_length("strides", strides.len(), shape.len())?;
        let spec = self.spec.with_shape(shape.to_vec())?;
        spec.check_size(self.context().limits().max_tensor_bytes)?;

        let mut stage = Stage::storage(&spec);
        if !spec.is_empty() {
            let reaches = shape
                .iter()
                .zip(strides)
                .map(|(&extent, &stride)| (extent as i128 - 1) * stride as i128);
            let lowest = offset as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
            let highest = offset as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
            let len = self.spec.len();
            if lowest < 0 || highest >= len as i128 {
                let (shape, strides) = (spec.shape, strides.to_vec());
                return Err(Fault::ViewOutside { offset, shape, strides, len });
            }
            let axis = |(extent, &stride): (i64, &isize)| {
                Axis::new(extent, Stride::of(stride as i64).simplified(extent))
            };
            let axes = stage.extents().zip(strides).map(axis).collect();
            stage = Stage::plain(self.stage.offset + offset as i64, axes);
        }
        Ok(Self { storage: self.storage.clone(), spec, stage, is_whole: false })
    }

    /// Where the tensor begins in its storage, if it lies there as a whole one does.
    pub(crate) fn contiguous_offset(&self) -> Option<u64> {
        let is_contiguous =
            self.is_whole || (self.layout() == Layout::Dense && self.stage.is_contiguous());
        is_contiguous.then_some((self.stage.offset * self.dtype().bytes()) as u64)
    }

    pub(crate) fn mark_computed(&self) {
        self.storage.mark_computed();
    }

    pub(crate) fn view(&self, slot: Slot) -> View {
        let is_whole_packed = self.is_whole && self.layout() == Layout::Packed;
        View { slot, dtype: self.dtype(), stage: self.stage.clone(), is_whole_packed }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { dtype, shape, layout } = &self.spec;
        write!(f, "Tensor({dtype}, {shape:?}, {layout:?})")
    }
}
