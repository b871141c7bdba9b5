//! The caller's own compute shaders.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use super::Context;
use crate::plan::measures_arrays;
use crate::types::{Error, Fault, Result};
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
    name: Option<&'a str>,
    subgroup_size: Option<u32>,
}

impl<'a> KernelOptions<'a> {
    /// A compute shader whose `main` uses the storage buffers `0..bindings` of set 0.
    pub fn new(spirv: &'a [u32], bindings: usize) -> Self {
        Self {
            spirv,
            bindings,
            entry_point: c"main",
            constants: Vec::new(),
            name: None,
            subgroup_size: None,
        }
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

    /// Names the kernel in `explain`, debug labels and [timings](crate::Timing::kernel).
    pub fn name(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Runs in full subgroups of this size, so the workgroup's x must be a multiple of it, and the workgroup have at most
    /// `maxComputeWorkgroupSubgroups` of them. That needs
    /// [`Features::subgroup_size_control`](crate::Features::subgroup_size_control), and one of the
    /// [device's sizes](crate::DeviceInfo::subgroup_sizes).
    pub fn subgroup_size(self, size: u32) -> Self {
        Self { subgroup_size: Some(size), ..self }
    }

    fn check(&self, context: &Context) -> Result<(), Fault> {
        if self.spirv.first() != Some(&SPIRV_MAGIC) {
            return Err(Fault::NotSpirv);
        }
        let (most, least) = (context.limits().max_bindings, !context.features().device_addresses);
        Fault::check_count("bindings", self.bindings as u64, most as u64)?;
        Fault::at_least("bindings", self.bindings as i64, least.into()).map(drop)
    }

    fn check_subgroups(&self, context: &Context) -> Result<()> {
        let what = match self.subgroup_size {
            Some(_) if !context.features().subgroup_size_control => "subgroup size control",
            Some(size)
                if !(size.is_power_of_two() && context.device().subgroup_sizes.contains(&size)) =>
            {
                "subgroups of that size"
            }
            _ => return Ok(()),
        };
        Err(Error::Unsupported { what })
    }
}

/// A compute shader of yours, compiled for [`Batch::dispatch`](crate::Batch::dispatch). Clones share it.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) bindings: usize,
    pub(crate) name: Option<Arc<str>>,
    /// Whether the shader asks how long a binding is, so that each must be as long as a run's operand.
    pub(crate) measures_bindings: bool,
    pub(crate) context: Context,
}

impl Context {
    /// Compiles a compute shader of yours, through this context's pipeline cache.
    ///
    /// # Safety
    /// The SPIR-V must be valid on this device for Vulkan 1.1, or the [version](crate::ContextOptions::api_version) of its
    /// instance, with no feature that the device was not made with.
    /// Its only resources must be the storage buffers that `options` counts, and up to 128
    /// bytes of push constants.
    #[allow(unsafe_code, reason = "the caller vouches for a kernel")]
    pub unsafe fn kernel(&self, options: &KernelOptions) -> Result<Kernel> {
        options.check(self).map_err(|fault| fault.in_op("kernel"))?;
        options.check_subgroups(self)?;
        let KernelOptions { spirv, bindings, entry_point, ref constants, name, subgroup_size } =
            *options;
        let source = ShaderSource { spirv, entry_point, constants, subgroup_size };
        // SAFETY: as the caller promises, and the device allows these bindings and subgroups.
        let pipeline = unsafe { self.runtime.pipelines.compile_foreign(&source, bindings) }?;
        // A label is a C string.
        let name = name.map(|name| name.replace('\0', " ").into());
        Ok(Kernel {
            pipeline,
            bindings,
            name,
            measures_bindings: measures_arrays(spirv),
            context: self.clone(),
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("bindings", &self.bindings)
            .finish_non_exhaustive()
    }
}
