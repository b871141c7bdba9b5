//! Devices and contexts.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use restride::{Context, ContextOptions, DeviceChoice, DeviceInfo, Limits};

use crate::enums::{self, RestrideDeviceKind, RestrideProfile};
use crate::features::{RestrideDeviceFeature, RestrideFeatures, read_features};
use crate::raw::{self, RestrideBytes};
use crate::status::{Failure, RestrideStatus, Result, destroy, give, guard, needed};

/// A device, with its memory and pipelines.
pub struct RestrideContext(pub Context);

#[repr(C)]
pub struct RestrideContextOptions {
    struct_size: usize,
    /// Part of a device's name. With neither this nor a number, the best device is taken.
    device_name: *const c_char,
    /// One more than a device's index.
    device_number: u32,
    profile: RestrideProfile,
    validate: u32,
    debug_labels: u32,
    /// The most freed memory to keep for reuse. 1 keeps none.
    max_cached_bytes: u64,
    /// Bounds each wait that takes no timeout of its own. 0 is no bound.
    timeout_nanoseconds: u64,
    /// The most submissions that may be unfinished. Another first waits for the oldest. 0 is no limit.
    max_in_flight: u64,
    /// The device's features to enable, if it has them. `restride_context_features` says which it had.
    features: RestrideFeatures,
    /// The same for any others. See `restride_context_has_feature`.
    other_features: *const RestrideDeviceFeature,
    other_feature_count: usize,
    /// The Vulkan version that your kernels may use, if the device has it. 0 is 1.1.
    api_version: u32,
    reserved: u32,
}

/// # Safety
/// The struct must be the caller's.
pub unsafe fn read_options(options: *const RestrideContextOptions) -> Result<ContextOptions> {
    // SAFETY: as the caller promises.
    let given = unsafe { raw::read_sized(options) }?;
    // SAFETY: so is the string.
    let name = unsafe { raw::text(given.device_name) };
    let device = match (name, given.device_number) {
        (None, 0) => DeviceChoice::Best,
        (None, number) => DeviceChoice::Index(number as usize - 1),
        (Some(name), 0) => DeviceChoice::Name(name.to_string_lossy().into_owned()),
        _ => return Err(Failure::bad("a device is chosen by its name or its number, not both")),
    };
    let mut options =
        (ContextOptions::new().device(device).profile(enums::profile(given.profile)?))
            .validate(given.validate != 0)
            .debug_labels(given.debug_labels != 0)
            .features(read_features(given.features))
            .api_version(given.api_version);
    raw::check_reserved(given.reserved)?;
    // SAFETY: so is the array, and the caller vouches for its features.
    unsafe {
        for feature in raw::slice(given.other_features, given.other_feature_count)? {
            options = options.other_feature(feature.get()?);
        }
    }
    if given.max_cached_bytes > 0 {
        options = options.max_cached_bytes(given.max_cached_bytes);
    }
    if given.max_in_flight > 0 {
        options = options.max_in_flight(given.max_in_flight.try_into().unwrap_or(usize::MAX));
    }
    if given.timeout_nanoseconds > 0 {
        options = options.timeout(Duration::from_nanos(given.timeout_nanoseconds));
    }
    Ok(options)
}

#[repr(C)]
pub struct RestrideDeviceInfo {
    struct_size: usize,
    name: [c_char; 256],
    kind: RestrideDeviceKind,
    vulkan_version: [u32; 3],
    max_tensor_bytes: u64,
    /// For our own shaders. Yours may bind at least as much.
    max_binding_bytes: u64,
    /// The limits on a kernel of yours.
    max_bindings: u32,
    max_workgroups: u32,
    max_kernel_binding_bytes: u64,
    /// The invocations in a subgroup, and the least and the most that a kernel may ask for.
    subgroup_size: u32,
    subgroup_sizes: [u32; 2],
    reserved: u32,
}

impl RestrideDeviceInfo {
    fn new(device: &DeviceInfo, limits: Limits) -> Self {
        let mut name = [0; 256];
        name[..255].iter_mut().zip(device.name.bytes()).for_each(|(to, byte)| *to = byte as c_char);
        Self {
            struct_size: 0,
            name,
            kind: enums::number(device.kind, enums::DEVICE_KINDS),
            vulkan_version: device.vulkan_version,
            max_tensor_bytes: limits.max_tensor_bytes,
            max_binding_bytes: limits.max_binding_bytes,
            max_bindings: limits.max_bindings as u32,
            max_workgroups: limits.max_workgroups,
            max_kernel_binding_bytes: limits.max_kernel_binding_bytes,
            subgroup_size: device.subgroup_size,
            subgroup_sizes: [*device.subgroup_sizes.start(), *device.subgroup_sizes.end()],
            reserved: 0,
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_device_count(out: Option<&mut MaybeUninit<usize>>) -> RestrideStatus {
    give(out, || Ok(restride::devices()?.len()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_device_info(
    index: usize,
    out: *mut RestrideDeviceInfo,
) -> RestrideStatus {
    guard(|| {
        let devices = restride::devices()?;
        let device = devices
            .get(index)
            .ok_or_else(|| Failure::bad(format!("there is no device {index}")))?;
        // SAFETY: the struct is the caller's.
        unsafe { raw::write_sized(out, RestrideDeviceInfo::new(device, device.limits)) }
    })
}

/// Opens a device of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_context_create(
    options: *const RestrideContextOptions,
    out: Option<&mut MaybeUninit<Box<RestrideContext>>>,
) -> RestrideStatus {
    give(out, || {
        // SAFETY: the struct is the caller's.
        let options = unsafe { read_options(options) }?;
        Ok(Box::new(RestrideContext(Context::with_options(options)?)))
    })
}

/// The device is given up once all that was made from the context has been destroyed too.
#[unsafe(no_mangle)]
pub extern "C" fn restride_context_destroy(context: Option<Box<RestrideContext>>) {
    destroy(context);
}

/// The device, with the limits in force.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_context_info(
    context: Option<&RestrideContext>,
    out: *mut RestrideDeviceInfo,
) -> RestrideStatus {
    guard(|| {
        let context = &needed(context, "context")?.0;
        // SAFETY: the struct is the caller's.
        unsafe {
            raw::write_sized(out, RestrideDeviceInfo::new(context.device(), context.limits()))
        }
    })
}

#[repr(C)]
pub struct RestrideMemoryUsage {
    struct_size: usize,
    used_bytes: u64,
    cached_bytes: u64,
    buffers: u64,
    /// What the driver has allocated for those buffers, which can be far more than their sum.
    held_bytes: u64,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_context_memory_usage(
    context: Option<&RestrideContext>,
    out: *mut RestrideMemoryUsage,
) -> RestrideStatus {
    guard(|| {
        let restride::MemoryUsage { used_bytes, cached_bytes, buffers, held_bytes, .. } =
            needed(context, "context")?.0.memory_usage();
        let usage = RestrideMemoryUsage {
            struct_size: 0,
            used_bytes,
            cached_bytes,
            buffers: buffers as u64,
            held_bytes,
        };
        // SAFETY: the struct is the caller's.
        unsafe { raw::write_sized(out, usage) }
    })
}

/// Gives back the memory that is only kept for reuse.
#[unsafe(no_mangle)]
pub extern "C" fn restride_context_release_memory(
    context: Option<&RestrideContext>,
) -> RestrideStatus {
    guard(|| Ok(needed(context, "context")?.0.release_memory()?))
}

/// Copies up to `capacity` bytes of the pipeline cache. `size` gets the length of all of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_context_save_pipelines(
    context: Option<&RestrideContext>,
    data: *mut c_void,
    capacity: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(size, || {
        let saved = needed(context, "context")?.0.pipeline_cache()?;
        // SAFETY: the caller has that much room.
        Ok(unsafe { raw::fill(data.cast(), capacity, &saved) })
    })
}

/// `out` is false if the cache is damaged or foreign, and was ignored.
#[unsafe(no_mangle)]
pub extern "C" fn restride_context_load_pipelines(
    context: Option<&RestrideContext>,
    saved: RestrideBytes,
    out: Option<&mut MaybeUninit<bool>>,
) -> RestrideStatus {
    give(out, || Ok(needed(context, "context")?.0.load_pipeline_cache(saved.get()?)?))
}
