//! Limits and tuning: everything that the planner knows about a device.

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
/// Only [`max_tensor_bytes`](Self::max_tensor_bytes) can make one of our ops fail. Work that exceeds
/// the others is split, unless it is your own kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest allocation, and so the largest tensor.
    pub max_tensor_bytes: u64,
    /// The most bytes of one operand that one dispatch sees. At least 4 KiB and at most 1 GiB.
    pub max_binding_bytes: u64,
    /// The most workgroups along one axis of a dispatch. At least 2.
    pub max_workgroups: u32,
    /// The most invocations in a workgroup. At least 128.
    pub max_workgroup_size: u32,
    /// What the offset of a binding is a multiple of: a power of two from 16 to 256.
    pub binding_alignment: u64,
    /// The most bindings of one of your own [`Kernel`](crate::Kernel)s. From 4 to 32.
    pub max_bindings: usize,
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
    };

    pub(crate) const MOST_BINDINGS: usize = 32;

    /// The stricter of each pair of limits, brought into the ranges that the planner supports.
    pub(crate) fn within(self, other: Self) -> Self {
        let alignment = self.binding_alignment.max(other.binding_alignment);
        // 1 GiB keeps shader arithmetic below 2^31.
        let binding = self.max_binding_bytes.min(other.max_binding_bytes).clamp(1 << 12, 1 << 30);
        Self {
            max_tensor_bytes: self.max_tensor_bytes.min(other.max_tensor_bytes) & !15,
            max_binding_bytes: binding & !15,
            max_workgroups: self.max_workgroups.min(other.max_workgroups).clamp(2, 65_535),
            max_workgroup_size: self.max_workgroup_size.min(other.max_workgroup_size).max(128),
            binding_alignment: alignment.clamp(16, 256).next_power_of_two(),
            max_bindings: self.max_bindings.min(other.max_bindings).clamp(4, Self::MOST_BINDINGS),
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

/// Choices that affect only speed, and the order in which a scatter adds or multiplies floats.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    pub workgroup_size: u32,
    /// Starting a dispatch costs as much as this many regions of a copy,
    pub free_regions: i64,
    /// and one region as much as a shader's work on this many bytes.
    pub shortest_region: i64,
    pub most_regions: i64,
    /// Whether transposes go through shared memory.
    pub tiles: bool,
    /// Sorted scatter entries that one invocation reduces.
    pub reduce_block: i64,
    /// The most keys for which a reduction gives each invocation bins of its own, rather than sort.
    pub most_bins: i64,
    /// The fewest small moves that share a dispatch.
    pub fewest_merged: usize,
    /// The invocations that share 4 KiB of such a move. Each reads its parameters.
    pub table_workgroup_size: u32,
}

impl Tuning {
    pub const GPU: Self = Self {
        workgroup_size: 256,
        free_regions: 0,
        shortest_region: 1 << 20,
        most_regions: 1,
        tiles: true,
        reduce_block: 16,
        most_bins: 0,
        fewest_merged: 2,
        table_workgroup_size: 64,
    };

    /// A software driver copies with `memcpy`, but runs a shader's loads one lane at a time.
    pub const SOFTWARE: Self = Self {
        workgroup_size: 256,
        free_regions: 256,
        shortest_region: 256,
        most_regions: 1 << 20,
        tiles: false,
        reduce_block: 64,
        most_bins: 512,
        fewest_merged: 16,
        table_workgroup_size: 16,
    };

    pub fn with_transfers(self, transfers: Transfers) -> Self {
        match transfers {
            Transfers::Auto => self,
            Transfers::Never => Self { free_regions: 0, most_regions: 0, ..self },
            Transfers::Prefer => Self { free_regions: self.free_regions.max(1), ..self },
        }
    }

    pub fn favours_transfer(&self, regions: i64, bytes_each: i64) -> bool {
        let shortfall = (self.shortest_region - bytes_each).max(0);
        regions <= self.most_regions
            && regions * shortfall <= self.free_regions * self.shortest_region
    }
}
