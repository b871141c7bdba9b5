//! What a plan is made for.

use crate::types::{DeviceKind, Limits, Transfers};

#[derive(Clone, Copy)]
pub struct PlanOptions {
    pub limits: Limits,
    /// The kind of device to plan for.
    pub tuned_for: DeviceKind,
    /// Whether shaders may add floats atomically.
    pub has_float_atomics: bool,
    /// Whether shaders may reach memory by its address.
    pub has_addresses: bool,
    pub transfers: Transfers,
    /// Without this, every op's result goes to memory.
    pub fuses: bool,
    /// Whether independent tasks may share a command.
    pub merges: bool,
    /// Whether to record which steps each command is for.
    pub takes_notes: bool,
    /// Whether to run the steps one by one, between timestamps.
    pub takes_times: bool,
    /// Another runtime gives each slot a buffer, and may be unable to bind at an offset. So bindings start
    /// at 0 where they can, and no tasks share a dispatch.
    pub is_for_export: bool,
    /// Whether sampling kernels are to suit any sizes rather than these, for a program to compile them ahead.
    pub is_for_any_size: bool,
    /// Running independent tasks together keeps all their scratch alive at once. Past this many bytes,
    /// later tasks wait instead, and reuse the memory.
    pub max_early_scratch: u64,
}
