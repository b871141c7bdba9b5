//! Reading a tensor back to the host.

use std::sync::Arc;

use super::Tensor;
use crate::types::{Element, Error, Fault, Result, Spec};
use crate::vulkan::Block;

impl Tensor {
    /// Downloads the tensor, once all submitted work on it is done: row-major if it is dense, and as
    /// its storage if it is packed. The data is that of one moment in the order of submission, whatever other
    /// threads submit meanwhile.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        check_element::<T>(&self.spec).and_then(|()| self.download())
    }

    /// The same as [`to_vec`](Self::to_vec), as little-endian bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.download()
    }

    /// The same as [`to_vec`](Self::to_vec), into a slice of exactly that length. If the wait fails, a part of
    /// `data` may have been written.
    pub fn read_into<T: Element>(&self, data: &mut [T]) -> Result<()> {
        check_element::<T>(&self.spec).and_then(|()| self.copy_out(data))
    }

    /// The same as [`read_into`](Self::read_into), as little-endian bytes.
    pub fn read_bytes_into(&self, data: &mut [u8]) -> Result<()> {
        self.copy_out(data)
    }

    fn copy_out<T: Element>(&self, data: &mut [T]) -> Result<()> {
        let (block, offset) = self.contiguous_block()?;
        check_room(data, &self.spec)?;
        self.context().runtime.download(&block, offset, data)
    }

    fn download<T: Element>(&self) -> Result<Vec<T>> {
        let mut data = zeroed(&self.spec)?;
        self.copy_out(&mut data).map(|()| data)
    }

    /// A block of ours that has the tensor's storage, and the offset there. A strided view or a borrowed
    /// tensor is first copied on the device.
    fn contiguous_block(&self) -> Result<(Arc<Block>, u64)> {
        if !self.storage.is_computed() {
            return Err(Error::NotComputed);
        }
        if let Some(found) = self.storage.memory.block().cloned().zip(self.contiguous_offset()) {
            return Ok(found);
        }
        let mut batch = self.context().batch();
        let copy = batch.output(self)?;
        let _in_flight = batch.submit()?;
        copy.contiguous_block()
    }
}

/// Room on the host for a tensor's storage.
pub(crate) fn zeroed<T: Element>(spec: &Spec) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(spec.storage_bytes() as usize / size_of::<T>())
        .map_err(|()| Error::OutOfMemory { call: "download" })
}

pub(crate) fn check_element<T: Element>(spec: &Spec) -> Result<()> {
    Fault::check_type("T", T::DTYPE, spec.dtype).map_err(|fault| fault.in_op("download"))
}

pub(crate) fn check_room<T>(data: &[T], spec: &Spec) -> Result<()> {
    let len = spec.storage_bytes() as usize / size_of::<T>();
    Fault::check_length("data", data.len(), len).map_err(|fault| fault.in_op("download"))
}
