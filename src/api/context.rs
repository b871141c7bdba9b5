//! A device, and making tensors on it.

use std::fmt;
use std::sync::Arc;

use super::{Batch, Tensor};
use crate::types::{
    DType, DeviceInfo, DeviceKind, Element, Error, Layout, Limits, Profile, Result, Spec,
};
use crate::vulkan::{
    self, Block, ContextOptions, Device, DeviceFeature, Features, MemoryUsage, Runtime,
};

/// Lists the devices that a [`Context`] can use. There is at least one, or an error says what to install.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    vulkan::devices()
}

/// A Vulkan device with its memory and pipelines.
///
/// Clones are cheap and share the device, between threads too. Tensors, batches and submissions
/// keep it alive, so they may be dropped in any order.
#[derive(Clone)]
pub struct Context {
    pub(crate) runtime: Arc<Runtime>,
    /// The kind of device to plan for, which the profile may make another than the real one.
    pub(crate) tuned_for: DeviceKind,
    limits: Limits,
}

impl Context {
    /// Opens the best device: a discrete GPU first, a software driver last.
    pub fn new() -> Result<Self> {
        Self::with_options(ContextOptions::new())
    }

    /// Opens a device as `options` say.
    pub fn with_options(options: ContextOptions) -> Result<Self> {
        Ok(Self::on(Runtime::new(Device::new(&options)?, &options)?, &options))
    }

    pub(crate) fn on(runtime: Runtime, options: &ContextOptions) -> Self {
        let DeviceInfo { kind, limits: own, .. } = *runtime.info();
        let of_profile = if options.profile == Profile::Minimum { Limits::GUARANTEED } else { own };
        let limits = own.within(of_profile).within(options.limits.unwrap_or(own));
        let tuned_for = if options.profile == Profile::Auto { kind } else { DeviceKind::Discrete };
        log::info!("using {} ({kind}) with the profile {:?}", runtime.info().name, options.profile);
        Self { runtime: Arc::new(runtime), limits, tuned_for }
    }

    /// The device in use.
    pub fn device(&self) -> &DeviceInfo {
        self.runtime.info()
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The optional parts of Vulkan that are enabled.
    pub fn features(&self) -> Features {
        self.runtime.features()
    }

    /// Whether all of this is enabled. It never is on an adopted device, whose host knows.
    pub fn has_feature(&self, feature: &DeviceFeature) -> bool {
        self.runtime.has_feature(feature)
    }

    /// How many pipelines have been compiled so far. Each is made on first use and kept, and none
    /// depends on a shape or a value.
    pub fn pipeline_count(&self) -> usize {
        self.runtime.pipelines.count()
    }

    /// The pipelines compiled so far, as bytes to keep for [`load_pipeline_cache`](Self::load_pipeline_cache).
    pub fn pipeline_cache(&self) -> Result<Vec<u8>> {
        self.runtime.pipelines.save()
    }

    /// Makes every pipeline of a saved cache ready, which any thread can do while others use the context.
    ///
    /// Returns false, and the driver sees none of it, if the cache is damaged or comes from another
    /// device, driver or release. Its checksum finds accidents, not forgeries, so keep the file where
    /// only your program writes.
    pub fn load_pipeline_cache(&self, saved: &[u8]) -> Result<bool> {
        self.runtime.pipelines.load(saved)
    }

    /// The memory that the context holds.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.runtime.memory_usage()
    }

    /// Gives back the memory that is only kept for reuse. It does not wait for work in flight.
    pub fn release_memory(&self) -> Result<()> {
        self.runtime.release_memory()
    }

    /// Starts a batch of ops.
    pub fn batch(&self) -> Batch {
        Batch::new(self.clone())
    }

    /// Copies row-major `data` to the device.
    pub fn upload<T: Element>(&self, data: &[T], shape: impl AsRef<[usize]>) -> Result<Tensor> {
        self.upload_bytes(bytemuck::cast_slice(data), T::DTYPE, shape, Layout::Dense)
    }

    /// Copies the storage of a packed tensor, whose logical shape is `shape`, to the device.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// // [[1, 2, 3]] takes two texels. The lanes that hold 9 lie past its edges.
    /// let x = gpu.upload_packed(&[1, 2, 9, 9, 3, 9, 9, 9], [1, 3])?;
    /// assert_eq!(x.storage_shape(), [1, 2, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn upload_packed<T: Element>(
        &self,
        storage: &[T],
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor> {
        self.upload_bytes(bytemuck::cast_slice(storage), T::DTYPE, shape, Layout::Packed)
    }

    /// Copies a tensor's storage, as little-endian bytes with any alignment, to the device.
    pub fn upload_bytes(
        &self,
        storage: &[u8],
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Tensor> {
        let spec = self.spec_of_data("upload", storage, dtype, shape.as_ref(), layout)?;
        let block = self.runtime.allocate(spec.storage_bytes())?;
        self.fill(spec, block, |offset, part| {
            part.copy_from_slice(&storage[offset as usize..][..part.len()]);
            Ok(())
        })
    }

    /// A tensor whose storage `fill` writes straight into mapped memory, as when loading weights from a file.
    ///
    /// `fill` is given each part in order, with its offset, and must write all of it. It should not read a part, which
    /// can be very slow. Each but the last is a multiple of 1 MiB. If it fails, so does this call.
    ///
    /// ```
    /// # use restride::{DType, Layout};
    /// # use std::io::Read;
    /// # let gpu = restride::Context::new()?;
    /// let mut file = std::io::Cursor::new([1, 2, 3, 4]);
    /// let weights = gpu.upload_with(DType::U8, [2, 2], Layout::Dense, |_, part| {
    ///     file.read_exact(part).map_err(Box::<dyn std::error::Error>::from)
    /// })?;
    /// assert_eq!(weights.to_vec::<u8>()?, [1, 2, 3, 4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn upload_with<E: From<Error>>(
        &self,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
        fill: impl FnMut(u64, &mut [u8]) -> Result<(), E>,
    ) -> Result<Tensor, E> {
        let spec = self.spec("upload", dtype, shape.as_ref(), layout)?;
        let block = self.runtime.allocate_weights(spec.storage_bytes())?;
        self.fill(spec, block, fill)
    }

    fn fill<E: From<Error>>(
        &self,
        spec: Spec,
        block: Arc<Block>,
        fill: impl FnMut(u64, &mut [u8]) -> Result<(), E>,
    ) -> Result<Tensor, E> {
        let may_map = self.tuned_for != DeviceKind::Discrete;
        self.runtime.upload(&block, spec.storage_bytes(), may_map, fill)?;
        let tensor = Tensor::new(self, spec, block);
        tensor.mark_computed();
        Ok(tensor)
    }

    /// A tensor whose contents are unspecified until something writes it. This submits nothing.
    pub fn allocate(
        &self,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Tensor> {
        let tensor = Tensor::allocate(self, self.spec("allocate", dtype, shape.as_ref(), layout)?)?;
        tensor.mark_computed();
        Ok(tensor)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.runtime, &other.runtime)
    }

    pub(crate) fn spec_of_data(
        &self,
        op: &'static str,
        storage: &[u8],
        dtype: DType,
        shape: &[usize],
        layout: Layout,
    ) -> Result<Spec> {
        let spec = self.spec(op, dtype, shape, layout)?;
        spec.check_data(storage).map(|()| spec).map_err(|fault| fault.in_op(op))
    }

    pub(crate) fn spec(
        &self,
        op: &'static str,
        dtype: DType,
        shape: &[usize],
        layout: Layout,
    ) -> Result<Spec> {
        let spec =
            Spec::of_operand(dtype, shape.to_vec(), layout).map_err(|fault| fault.in_op(op))?;
        spec.check_size(self.limits.max_tensor_bytes).map_err(|fault| fault.in_op(op))?;
        Ok(spec)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("device", &self.device().name).finish_non_exhaustive()
    }
}
