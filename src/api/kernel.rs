//! The caller's own compute shaders.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use super::Context;
use crate::types::{Fault, Result};
use crate::vulkan::{Pipeline, ShaderSource};

const SPIRV_MAGIC: u32 = 0x0723_0203;

/// How to make a [`Kernel`].
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelOptions<'a> {
    spirv: &'a [u32],
    bindings: usize,
    entry_point: &'a CStr,
    constants: Vec<(u32, u32)>,
}

impl<'a> KernelOptions<'a> {
    /// A compute shader whose `main` uses the storage buffers `0..bindings` of set 0.
    pub fn new(spirv: &'a [u32], bindings: usize) -> Self {
        Self { spirv, bindings, entry_point: c"main", constants: Vec::new() }
    }

    /// Starts at another function than `main`.
    pub fn entry_point(self, entry_point: &'a CStr) -> Self {
        Self { entry_point, ..self }
    }

    /// Sets the bits of a 32-bit specialisation constant.
    pub fn constant(mut self, id: u32, bits: u32) -> Self {
        self.constants.retain(|&(other, _)| other != id);
        self.constants.push((id, bits));
        self
    }

    fn check(&self, max_bindings: usize) -> Result<(), Fault> {
        if self.spirv.first() != Some(&SPIRV_MAGIC) {
            return Err(Fault::NotSpirv);
        }
        Fault::check_count("bindings", self.bindings as u64, max_bindings as u64)?;
        Fault::at_least("bindings", self.bindings as i64, 1).map(drop)
    }
}

/// A compute shader of yours, compiled for [`Batch::dispatch`](crate::Batch::dispatch). Clones share it.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) bindings: usize,
    pub(crate) context: Context,
}

impl Context {
    /// Compiles a compute shader of yours, through this context's pipeline cache.
    ///
    /// # Safety
    /// The SPIR-V must be valid for Vulkan 1.1 on this device, with no feature that the device was not
    /// made with. Its only resources must be the storage buffers that `options` counts, and up to 128
    /// bytes of push constants.
    #[allow(unsafe_code, reason = "the caller vouches for a kernel")]
    pub unsafe fn kernel(&self, options: &KernelOptions) -> Result<Kernel> {
        options.check(self.limits().max_bindings).map_err(|fault| fault.in_op("kernel"))?;
        let KernelOptions { spirv, bindings, entry_point, ref constants } = *options;
        let source = ShaderSource { spirv, entry_point, constants };
        // SAFETY: as the caller promises, and the device allows this many bindings.
        let pipeline = unsafe { self.runtime.pipelines.compile_foreign(&source, bindings) }?;
        Ok(Kernel { pipeline, bindings, context: self.clone() })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("bindings", &self.bindings).finish_non_exhaustive()
    }
}
