//! Tensors on the device, their views, and reading them back.

mod storage;

use std::fmt;
use std::sync::Arc;

pub(crate) use storage::{Identity, Memory, Storage};

use crate::map::{Axis, Region, Slot, Stage, Step};
use crate::spec::Spec;
use crate::vulkan::Block;
use crate::{Context, DType, Element, Error, Fault, Layout, Result};

/// A tensor in device memory, or a view of one.
///
/// Clones and views share the memory. Everything that is done with it takes effect in the order of
/// submission, so there is no need to wait for a batch before using or reading its outputs.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) storage: Arc<Storage>,
    pub(crate) spec: Spec,
    view: Stage,
    /// Whether this is all of the tensor that was made or borrowed.
    is_whole: bool,
}

impl Tensor {
    pub(crate) fn allocate(context: &Context, spec: Spec) -> Result<Self> {
        let block = context.runtime.allocate(spec.storage_bytes())?;
        Ok(Self::new(context, spec, block))
    }

    pub(crate) fn new(context: &Context, spec: Spec, block: Arc<Block>) -> Self {
        Self::at(context, spec, Memory::Own(block), 0)
    }

    /// A whole tensor that begins `offset` bytes into `memory`.
    pub(crate) fn at(context: &Context, spec: Spec, memory: Memory, offset: u64) -> Self {
        let view = Stage { offset: offset as i64 / spec.dtype.bytes(), ..spec.storage_view() };
        Self {
            storage: Storage::new(context, memory, spec.storage_bytes()),
            view,
            spec,
            is_whole: true,
        }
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

    /// The context that the tensor belongs to.
    pub fn context(&self) -> &Context {
        &self.storage.context
    }

    /// A view of the elements from `start` on, with `shape`, in either layout. Writing to a window
    /// of a packed tensor changes only that window's lanes.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let cache = gpu.upload(&[0u8; 6], [3, 2])?;
    /// let row = gpu.upload(&[7u8, 8], [1, 2])?;
    /// let mut batch = gpu.batch();
    /// batch.write(&row, &cache.window([1, 0], [1, 2])?)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(cache.to_vec::<u8>()?, [0, 0, 7, 8, 0, 0]);
    /// # Ok(()) }
    /// ```
    pub fn window(&self, start: impl AsRef<[usize]>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (start, shape) = (start.as_ref(), shape.as_ref());
        self.spec.check_window(start, shape).map_err(|fault| fault.in_op("window"))?;
        Ok(Self {
            storage: self.storage.clone(),
            spec: Spec { shape: shape.to_vec(), ..self.spec },
            view: self.view.window(start, shape),
            is_whole: self.is_whole && shape == self.shape(),
        })
    }

    /// A view of a dense, contiguous tensor with any offset and strides, both in elements. Strides
    /// may be negative or zero, but every element must lie inside this tensor.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0, 1, 2, 3, 4, 5], [6])?;
    /// assert_eq!(x.strided(2, [3, 2], [-1, 3])?.to_vec::<i32>()?, [2, 5, 1, 4, 0, 3]);
    /// # Ok(()) }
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
        if self.layout() != Layout::Dense || !self.view.is_contiguous() {
            return Err(Fault::NotContiguous);
        }
        Fault::check_length("strides", strides.len(), shape.len())?;
        let spec = self.spec.with_shape(shape.to_vec())?;
        spec.check_size(self.context().limits().max_tensor_bytes)?;

        let mut view = spec.storage_view();
        if !spec.is_empty() {
            let reaches = shape
                .iter()
                .zip(strides)
                .map(|(&extent, &stride)| (extent as i128 - 1) * stride as i128);
            let lowest = offset as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
            let highest = offset as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
            let len = self.spec.len();
            if lowest < 0 || highest >= len as i128 {
                return Err(Fault::ViewOutside {
                    offset,
                    shape: spec.shape,
                    strides: strides.to_vec(),
                    len,
                });
            }
            let axis = |(extent, &stride): (i64, &isize)| {
                Axis::new(extent, Step::of(stride as i64).plainest(extent))
            };
            view = Stage::view(
                self.view.offset + offset as i64,
                view.extents().zip(strides).map(axis).collect(),
            );
        }
        Ok(Self { storage: self.storage.clone(), spec, view, is_whole: false })
    }

    /// Downloads the tensor, once all submitted work on it is done: row-major if it is dense, and as
    /// its storage if it is packed.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Fault::check_type("T", T::DTYPE, self.dtype()).map_err(|fault| fault.in_op("download"))?;
        Ok(self.download::<T::Raw>()?.into_iter().map(T::from_raw).collect())
    }

    /// The same as [`to_vec`](Self::to_vec), as little-endian bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.download()
    }

    fn download<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        if !self.storage.is_computed() {
            return Err(Error::NotComputed);
        }
        let Some((block, offset)) = self.storage.memory.block().zip(self.contiguous_offset())
        else {
            let mut batch = self.context().batch();
            let copy = batch.output(self)?;
            let _in_flight = batch.submit()?;
            return copy.download();
        };
        let mut data = zeroed(&self.spec)?;

        self.context().runtime.download(block, offset, bytemuck::cast_slice_mut(&mut data))?;
        Ok(data)
    }

    /// Where the tensor begins in its storage, if it lies there as a whole one does.
    pub(crate) fn contiguous_offset(&self) -> Option<u64> {
        let is_contiguous =
            self.is_whole || (self.layout() == Layout::Dense && self.view.is_contiguous());
        is_contiguous.then_some((self.view.offset * self.dtype().bytes()) as u64)
    }

    pub(crate) fn mark_computed(&self) {
        self.storage.mark_computed();
    }

    pub(crate) fn region(&self, slot: Slot) -> Region {
        let owns_texels = self.is_whole && self.layout() == Layout::Packed;
        Region { slot, dtype: self.dtype(), view: self.view.clone(), owns_texels }
    }
}

/// Room on the host for a tensor's storage.
pub(crate) fn zeroed<T: bytemuck::Pod>(spec: &Spec) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(spec.storage_bytes() as usize / size_of::<T>())
        .map_err(|()| Error::OutOfMemory { call: "download" })
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { dtype, shape, layout } = &self.spec;
        write!(f, "Tensor({dtype}, {shape:?}, {layout:?})")
    }
}
