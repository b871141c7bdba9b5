//! What the planner knows about a device.

/// The largest alignment that a binding needs on any device.
pub const MAX_ALIGNMENT: u64 = 256;

/// Which kind of device to plan for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Whatever suits the device.
    #[default]
    Auto,
    /// Every choice as for a discrete GPU, so that a software driver can test that path.
    Gpu,
    /// [`Profile::Gpu`], with only the limits that Vulkan 1.1 guarantees.
    Minimum,
}

/// The limits that a context keeps to.
///
/// A tensor must keep to [`max_tensor_bytes`](Self::max_tensor_bytes), and what is sorted together must fit a
/// binding. Other work that exceeds a limit is split, unless it is your own kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest allocation, and so the largest tensor.
    pub max_tensor_bytes: u64,
    /// The most bytes of one operand that one of our own dispatches sees. At least 4 KiB and at most 1 GiB.
    pub max_binding_bytes: u64,
    /// The most workgroups along one axis of a dispatch. At least 2.
    pub max_workgroups: u32,
    /// The most invocations in a workgroup. At least 128.
    pub max_workgroup_size: u32,
    /// What the offset of a binding is a multiple of: a power of two from 16 to 256.
    pub binding_alignment: u64,
    /// The most bindings of one of your own [`Kernel`](crate::Kernel)s. From 4 to 32.
    pub max_bindings: usize,
    /// The most bytes in one binding of your own kernel: all that the device can bind, and at least
    /// [`max_binding_bytes`](Self::max_binding_bytes).
    pub max_kernel_binding_bytes: u64,
}

impl Limits {
    /// What every Vulkan 1.1 device offers.
    pub const GUARANTEED: Self = Self {
        max_tensor_bytes: 1 << 30,
        max_binding_bytes: 1 << 27,
        max_workgroups: 65_535,
        max_workgroup_size: 128,
        binding_alignment: 256,
        max_bindings: 4,
        max_kernel_binding_bytes: 1 << 27,
    };

    pub(crate) const MAX_BINDINGS: usize = 32;
    pub(crate) const PUSH_CONSTANT_BYTES: usize = 128;

    /// The stricter of each pair of limits, brought into the ranges that the planner supports.
    pub(crate) fn within(self, other: Self) -> Self {
        let alignment = self.binding_alignment.max(other.binding_alignment);
        // 1 GiB keeps shader arithmetic below 2^31.
        let binding = self.max_binding_bytes.min(other.max_binding_bytes).clamp(1 << 12, 1 << 30);
        let for_kernels = self.max_kernel_binding_bytes.min(other.max_kernel_binding_bytes);
        Self {
            max_kernel_binding_bytes: for_kernels.max(binding) & !15,
            max_tensor_bytes: self.max_tensor_bytes.min(other.max_tensor_bytes) & !15,
            max_binding_bytes: binding & !15,
            max_workgroups: self.max_workgroups.min(other.max_workgroups).clamp(2, 65_535),
            max_workgroup_size: self.max_workgroup_size.min(other.max_workgroup_size).max(128),
            binding_alignment: alignment.clamp(16, 256).next_power_of_two(),
            max_bindings: self.max_bindings.min(other.max_bindings).clamp(4, Self::MAX_BINDINGS),
        }
    }
}

/// When a batch may use Vulkan's copy and fill commands in place of shaders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transfers {
    /// Where the profile expects them to be faster.
    #[default]
    Auto,
    /// Never.
    Never,
    /// Also for every plain copy or fill of a contiguous range, whatever its size.
    Prefer,
}

/// What one dispatch of our kernels can reach, in the planner's terms.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DispatchLimits {
    pub binding_bytes: i64,
    /// The same for a caller's kernel.
    pub kernel_binding_bytes: u64,
    pub alignment: i64,
    /// The most units that one dispatch may move.
    pub units: i64,
}

impl DispatchLimits {
    /// The most indices in any stage of a dispatch, which keeps a shader's arithmetic below 2^31.
    pub const MAX_INDICES: i64 = 1 << 30;
    /// Keeps a dispatch far short of a desktop's watchdog, which allows two seconds. Even if each unit
    /// costs a cache line, that is 8 GiB of traffic.
    const MAX_UNITS: i64 = 1 << 27;

    pub fn new(limits: &Limits) -> Self {
        // The grid has two axes, and a workgroup of any kernel moves at least 64 units.
        let units = i64::from(limits.max_workgroups).pow(2) * 64;
        Self {
            binding_bytes: limits.max_binding_bytes as i64,
            kernel_binding_bytes: limits.max_kernel_binding_bytes,
            alignment: limits.binding_alignment as i64,
            units: units.min(Self::MAX_UNITS),
        }
    }

    /// The most consecutive units that the taps of one result of a resize may lie among.
    pub fn max_reach(&self, unit: i64) -> i64 {
        self.max_span(unit) / 2
    }

    /// The most elements that one dispatch can take together, where each needs `bytes` of a binding.
    pub fn max_line(&self, bytes: i64) -> i64 {
        self.max_span(bytes).min(self.units)
    }

    /// The most consecutive units that fit a binding wherever they start.
    pub fn max_span(&self, unit: i64) -> i64 {
        (self.binding_bytes - self.alignment - 16) / unit
    }
}
