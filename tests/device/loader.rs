//! A Vulkan loader that counts each thread's calls, and passes them on.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::sync::{LazyLock, Mutex};

use restride::vk;

type Function = unsafe extern "system" fn();
type Pointer = *const c_void;
pub type Calls = BTreeMap<&'static str, usize>;

// SAFETY: the system's Vulkan loader has no harmful initialiser.
pub static ENTRY: LazyLock<ash::Entry> = LazyLock::new(|| unsafe { ash::Entry::load() }.unwrap());
/// The loader's own entry points, which serve every device.
static REAL: Mutex<BTreeMap<&str, Function>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CALLS: RefCell<Calls> = const { RefCell::new(BTreeMap::new()) };
}

/// This thread's calls since it last asked.
pub fn take_calls() -> Calls {
    CALLS.take()
}

/// A function of this name that counts its calls. Its first argument is a handle.
macro_rules! counted {
    ($name:literal($($argument:ident: $type:ty),*) -> $result:ty) => {{
        type Exact = unsafe extern "system" fn(Pointer, $($type),*) -> $result;
        unsafe extern "system" fn wrapper(handle: Pointer, $($argument: $type),*) -> $result {
            CALLS.with_borrow_mut(|calls| *calls.entry($name).or_default() += 1);
            let real = REAL.lock().unwrap()[$name];
            // SAFETY: that is the function's signature, and the arguments are its caller's.
            unsafe { transmute::<Function, Exact>(real)(handle, $($argument),*) }
        }
        // SAFETY: the caller casts it back.
        ($name, unsafe { transmute::<Exact, Function>(wrapper) })
    }};
    (makes $name:literal) => { counted!($name(info: Pointer, allocator: Pointer, made: Pointer) -> vk::Result) };
    (destroys $name:literal) => { counted!($name(object: u64, allocator: Pointer) -> ()) };
}

fn wrappers() -> Vec<(&'static str, Function)> {
    vec![
        counted!(makes "vkAllocateMemory"),
        counted!(makes "vkCreateBuffer"),
        counted!(makes "vkCreateCommandPool"),
        counted!(makes "vkCreateDescriptorPool"),
        counted!(makes "vkCreateDescriptorSetLayout"),
        counted!(makes "vkCreateEvent"),
        counted!(makes "vkCreateFence"),
        counted!(makes "vkCreateImage"),
        counted!(makes "vkCreateImageView"),
        counted!(makes "vkCreatePipelineCache"),
        counted!(makes "vkCreatePipelineLayout"),
        counted!(makes "vkCreateQueryPool"),
        counted!(makes "vkCreateSampler"),
        counted!(makes "vkCreateSemaphore"),
        counted!(makes "vkCreateShaderModule"),
        counted!("vkAllocateCommandBuffers"(info: Pointer, made: Pointer) -> vk::Result),
        counted!("vkAllocateDescriptorSets"(info: Pointer, made: Pointer) -> vk::Result),
        counted!("vkCreateComputePipelines"(cache: u64, count: u32, infos: Pointer, allocator: Pointer, made: Pointer) -> vk::Result),
        counted!(destroys "vkDestroyBuffer"),
        counted!(destroys "vkDestroyImage"),
        counted!(destroys "vkFreeMemory"),
        counted!("vkDestroyDevice"(allocator: Pointer) -> ()),
        counted!("vkDestroyInstance"(allocator: Pointer) -> ()),
        counted!("vkBeginCommandBuffer"(info: Pointer) -> vk::Result),
        counted!("vkEndCommandBuffer"() -> vk::Result),
        counted!("vkQueueSubmit"(count: u32, infos: Pointer, fence: u64) -> vk::Result),
        counted!("vkQueueWaitIdle"() -> vk::Result),
        counted!("vkDeviceWaitIdle"() -> vk::Result),
        counted!("vkWaitForFences"(count: u32, fences: Pointer, all: u32, timeout: u64) -> vk::Result),
        counted!("vkCmdBeginDebugUtilsLabelEXT"(label: Pointer) -> ()),
    ]
}

fn wrapper(name: &str) -> Option<Function> {
    wrappers().into_iter().find(|(other, _)| *other == name).map(|(_, wrapper)| wrapper)
}

unsafe extern "system" fn device_function(
    device: vk::Device,
    name: *const c_char,
) -> Option<Function> {
    let real = REAL.lock().unwrap()["vkGetDeviceProcAddr"];
    // SAFETY: that is the function's signature, and the arguments are its caller's.
    let (real, name) = unsafe {
        (
            transmute::<Function, vk::PFN_vkGetDeviceProcAddr>(real)(device, name)?,
            CStr::from_ptr(name),
        )
    };
    wrapper(name.to_str().unwrap()).or(Some(real))
}

/// # Safety
/// As for `vkGetInstanceProcAddr`.
pub unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> Option<Function> {
    // SAFETY: the arguments are the caller's, who casts the function back.
    unsafe {
        let real = ENTRY.get_instance_proc_addr(instance, name)?;
        match CStr::from_ptr(name).to_str().unwrap() {
            "vkGetDeviceProcAddr" => {
                remember_entry_points(instance);
                Some(transmute::<vk::PFN_vkGetDeviceProcAddr, Function>(device_function))
            }
            name => wrapper(name).or(Some(real)),
        }
    }
}

/// # Safety
/// The instance must be alive.
unsafe fn remember_entry_points(instance: vk::Instance) {
    for name in wrappers().into_iter().map(|(name, _)| name).chain(["vkGetDeviceProcAddr"]) {
        // SAFETY: as the caller promises.
        let real =
            unsafe { ENTRY.get_instance_proc_addr(instance, CString::new(name).unwrap().as_ptr()) };
        REAL.lock().unwrap().extend(real.map(|real| (name, real)));
    }
}
