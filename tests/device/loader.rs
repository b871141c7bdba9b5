//! A Vulkan loader that counts each thread's calls, and passes them on or makes one of them fail.

use std::cell::{Cell, RefCell};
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
    /// An error, and how many calls that could return it are still to succeed.
    pub static FAULT: Cell<Option<(vk::Result, usize)>> = const { Cell::new(None) };
    /// What every call but a wait returns once the fault has struck, if `FAULT_LASTS`.
    pub static AFTERMATH: Cell<Option<vk::Result>> = const { Cell::new(None) };
    pub static FAULT_LASTS: Cell<bool> = const { Cell::new(false) };
}

trait Outcome: Sized {
    fn injected(_name: &str, _call: impl Fn() -> Self) -> Option<Self> {
        None
    }
}

impl Outcome for () {}

impl Outcome for vk::Result {
    fn injected(name: &str, call: impl Fn() -> Self) -> Option<Self> {
        if AFTERMATH.get().is_some() && name != "vkWaitForFences" {
            return AFTERMATH.get();
        }
        let can_lose = ["vkCreateDevice", "vkQueueSubmit", "vkWaitForFences", "vkGetFenceStatus"]
            .contains(&name);
        let (error, left) = FAULT.get().filter(|it| can_lose || it.0 != Self::ERROR_DEVICE_LOST)?;
        FAULT.set(left.checked_sub(1).map(|left| (error, left)));
        // Work is over once its wait reports a loss, and the real device must agree.
        if (left, name, error) == (0, "vkWaitForFences", Self::ERROR_DEVICE_LOST) {
            assert_eq!(call(), Self::SUCCESS);
        }
        let struck = (left == 0).then_some(error);
        AFTERMATH.set(struck.filter(|_| FAULT_LASTS.get()));
        struck
    }
}

/// How many objects of each kind were made and not destroyed. Kinds with none are left out.
pub fn alive(calls: &Calls) -> BTreeMap<&'static str, isize> {
    let mut alive = BTreeMap::new();
    for (&name, &count) in calls {
        let (kind, sign) = match name {
            "vkAllocateMemory" => ("Memory", 1),
            "vkFreeMemory" => ("Memory", -1),
            "vkCreateComputePipelines" => ("Pipeline", 1),
            _ if name.starts_with("vkCreate") => (&name["vkCreate".len()..], 1),
            _ if name.starts_with("vkDestroy") => (&name["vkDestroy".len()..], -1),
            _ => continue,
        };
        *alive.entry(kind).or_default() += sign * count as isize;
    }
    alive.retain(|_, count| *count != 0);
    alive
}

/// This thread's calls since it last asked.
pub fn take_calls() -> Calls {
    CALLS.take()
}

/// A function of this name that counts the calls that it passes on. Its first argument is a handle.
macro_rules! counted {
    ($name:literal($($argument:ident: $type:ty),*) -> $result:ty $(, if $counts:expr)?) => {{
        type Exact = unsafe extern "system" fn(Pointer, $($type),*) -> $result;
        unsafe extern "system" fn wrapper(handle: Pointer, $($argument: $type),*) -> $result {
            let real = REAL.lock().unwrap()[$name];
            // SAFETY: that is the function's signature, and the arguments are its caller's.
            let call = || unsafe { transmute::<Function, Exact>(real)(handle, $($argument),*) };
            if let Some(error) = <$result>::injected($name, call) {
                return error;
            }
            let count = usize::from(true $(&& $counts)?);
            CALLS.with_borrow_mut(|calls| *calls.entry($name).or_default() += count);
            call()
        }
        // SAFETY: the caller casts it back.
        ($name, unsafe { transmute::<Exact, Function>(wrapper) })
    }};
    (makes $name:literal) => { counted!($name(info: Pointer, allocator: Pointer, made: Pointer) -> vk::Result) };
    (destroys $name:literal) => { counted!($name(object: u64, allocator: Pointer) -> (), if object != 0) };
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
        counted!(destroys "vkDestroyCommandPool"),
        counted!(destroys "vkDestroyDescriptorPool"),
        counted!(destroys "vkDestroyDescriptorSetLayout"),
        counted!(destroys "vkDestroyFence"),
        counted!(destroys "vkDestroyImage"),
        counted!(destroys "vkDestroyImageView"),
        counted!(destroys "vkDestroyPipeline"),
        counted!(destroys "vkDestroyPipelineCache"),
        counted!(destroys "vkDestroyPipelineLayout"),
        counted!(destroys "vkDestroyQueryPool"),
        counted!(destroys "vkDestroyShaderModule"),
        counted!(destroys "vkFreeMemory"),
        counted!("vkCreateInstance"(allocator: Pointer, made: Pointer) -> vk::Result),
        counted!(makes "vkCreateDevice"),
        counted!("vkEnumerateInstanceExtensionProperties"(count: Pointer, list: Pointer) -> vk::Result),
        counted!("vkEnumerateDeviceExtensionProperties"(layer: Pointer, count: Pointer, list: Pointer) -> vk::Result),
        counted!("vkEnumeratePhysicalDevices"(count: Pointer, list: Pointer) -> vk::Result),
        counted!("vkBindBufferMemory"(buffer: u64, memory: u64, offset: u64) -> vk::Result),
        counted!("vkMapMemory"(memory: u64, offset: u64, size: u64, flags: u32, mapped: Pointer) -> vk::Result),
        counted!("vkGetPipelineCacheData"(cache: u64, size: Pointer, data: Pointer) -> vk::Result),
        counted!("vkMergePipelineCaches"(cache: u64, count: u32, others: Pointer) -> vk::Result),
        counted!("vkResetCommandPool"(pool: u64, flags: u32) -> vk::Result),
        counted!("vkResetFences"(count: u32, fences: Pointer) -> vk::Result),
        counted!("vkGetFenceStatus"(fence: u64) -> vk::Result),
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

fn wrapper(name: &str) -> Option<(&'static str, Function)> {
    wrappers().into_iter().find(|(other, _)| *other == name)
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
    Some(wrapper(name.to_str().unwrap()).map_or(real, |(_, wrapper)| wrapper))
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
            name => {
                let Some((name, wrapper)) = wrapper(name) else { return Some(real) };
                REAL.lock().unwrap().insert(name, real);
                Some(wrapper)
            }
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
