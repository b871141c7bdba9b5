//! A Vulkan loader under which every device says that it is a software driver. With `Profile::Auto`, the
//! kernels that only those use then run on a GPU too.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::OnceLock;

use restride::vk;

use crate::loader::ENTRY;

type Function = unsafe extern "system" fn();

/// # Safety
/// As for `vkGetInstanceProcAddr`.
pub unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> Option<Function> {
    type Get = vk::PFN_vkGetPhysicalDeviceProperties;
    static REAL_GET: OnceLock<Get> = OnceLock::new();
    unsafe extern "system" fn get(
        device: vk::PhysicalDevice,
        properties: *mut vk::PhysicalDeviceProperties,
    ) {
        // SAFETY: the arguments are the caller's, and the loader's function serves every instance.
        unsafe {
            REAL_GET.get().unwrap()(device, properties);
            (*properties).device_type = vk::PhysicalDeviceType::CPU;
        }
    }
    // SAFETY: the arguments are the caller's, who casts the function back.
    unsafe {
        let real = ENTRY.get_instance_proc_addr(instance, name)?;
        if CStr::from_ptr(name) != c"vkGetPhysicalDeviceProperties" {
            return Some(real);
        }
        REAL_GET.get_or_init(|| transmute::<Function, Get>(real));
        Some(transmute::<Get, Function>(get))
    }
}
