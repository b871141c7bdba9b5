//! Counts what the library asks Vulkan to create, through a wrapped loader.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![allow(unsafe_code, reason = "the loader is C")]

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::{LazyLock, Mutex};

use restride::{
    Arguments, Bounds, Context, ContextOptions, DType, GatherOptions, Layout, Profile, Reduce,
    Submission, vk,
};

type Function = unsafe extern "system" fn();
type Pointer = *const c_void;

// SAFETY: the system's Vulkan loader has no harmful initialiser.
static ENTRY: LazyLock<ash::Entry> = LazyLock::new(|| unsafe { ash::Entry::load() }.unwrap());
static REAL: Mutex<BTreeMap<String, Function>> = Mutex::new(BTreeMap::new());
static CALLS: Mutex<BTreeMap<&str, usize>> = Mutex::new(BTreeMap::new());

/// A function of this name and these arguments that counts its calls.
macro_rules! counted {
    ($name:literal, $($argument:ident: $type:ty),*) => {{
        type Exact = unsafe extern "system" fn(vk::Device, $($type),*) -> vk::Result;
        unsafe extern "system" fn wrapper(device: vk::Device, $($argument: $type),*) -> vk::Result {
            *CALLS.lock().unwrap().entry($name).or_default() += 1;
            let real = REAL.lock().unwrap()[$name];
            // SAFETY: that is the function's signature, and the arguments are its caller's.
            unsafe { transmute::<Function, Exact>(real)(device, $($argument),*) }
        }
        // SAFETY: the caller casts it back.
        ($name, unsafe { transmute::<Exact, Function>(wrapper) })
    }};
    ($name:literal) => { counted!($name, info: Pointer, allocator: Pointer, made: Pointer) };
}

unsafe extern "system" fn device_function(
    device: vk::Device,
    name: *const c_char,
) -> Option<Function> {
    let wrappers = [
        counted!("vkAllocateMemory"),
        counted!("vkCreateBuffer"),
        counted!("vkCreateCommandPool"),
        counted!("vkCreateDescriptorPool"),
        counted!("vkCreateDescriptorSetLayout"),
        counted!("vkCreateEvent"),
        counted!("vkCreateFence"),
        counted!("vkCreatePipelineCache"),
        counted!("vkCreatePipelineLayout"),
        counted!("vkCreateQueryPool"),
        counted!("vkCreateSemaphore"),
        counted!("vkCreateShaderModule"),
        counted!("vkAllocateCommandBuffers", info: Pointer, made: Pointer),
        counted!("vkAllocateDescriptorSets", info: Pointer, made: Pointer),
        counted!("vkCreateComputePipelines", cache: u64, count: u32, infos: Pointer, allocator: Pointer, made: Pointer),
    ];
    let real = REAL.lock().unwrap()["vkGetDeviceProcAddr"];
    // SAFETY: that is the function's signature, and the arguments are its caller's.
    unsafe {
        wrap(
            name,
            transmute::<Function, vk::PFN_vkGetDeviceProcAddr>(real)(device, name),
            &wrappers,
        )
    }
}

unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> Option<Function> {
    // SAFETY: the caller casts the function back, and the arguments are its own.
    unsafe {
        let wrapper = transmute::<vk::PFN_vkGetDeviceProcAddr, Function>(device_function);
        wrap(
            name,
            ENTRY.get_instance_proc_addr(instance, name),
            &[("vkGetDeviceProcAddr", wrapper)],
        )
    }
}

/// # Safety
/// `name` must be a C string.
unsafe fn wrap(
    name: *const c_char,
    real: Option<Function>,
    wrappers: &[(&str, Function)],
) -> Option<Function> {
    // SAFETY: as the caller promises.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
    REAL.lock().unwrap().insert(name.into(), real?);
    wrappers.iter().find(|(other, _)| *other == name).map(|(_, wrapper)| *wrapper).or(real)
}

fn take_calls() -> BTreeMap<&'static str, usize> {
    std::mem::take(&mut CALLS.lock().unwrap())
}

/// The only test here, because the counts are the whole process's.
#[test]
fn warm_replays_create_and_allocate_nothing() {
    const IN_FLIGHT: usize = 3;
    for profile in [Profile::Auto, Profile::Gpu] {
        // SAFETY: the wrappers pass everything on.
        let gpu = Context::with_options(
            unsafe { ContextOptions::new().loader(instance_function) }.profile(profile),
        )
        .unwrap();
        let table = gpu.upload(&(0..300 * 40).collect::<Vec<i32>>(), [300, 40]).unwrap();
        let caches = [(); 2].map(|()| gpu.zeros(DType::I32, [300, 40], Layout::Dense).unwrap());

        let mut batch = gpu.batch();
        batch.set_timestamps(true).unwrap();
        let (ids, count) = (batch.variable(&[0; 200], [200]).unwrap(), batch.length(200));
        let used = batch.shorten(ids, 0, count).unwrap();
        let rows =
            batch.gather(&table, used, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
        let summed = batch.scatter(&caches[0], used, rows, 0, Reduce::Sum).unwrap();
        batch.write(summed, &caches[0]).unwrap();
        let columns = batch.transpose(rows, &[1, 0]).and_then(|y| batch.download(y)).unwrap();
        let program = batch.prepare().unwrap();

        let replay = |runs: usize, count_of: &dyn Fn(usize) -> usize| {
            let mut in_flight = VecDeque::new();
            let check = |(run, submission): (usize, Submission)| {
                let (first, count) = ((run % 300) as i32 * 40, count_of(run));
                let expected: Vec<_> =
                    (first..first + 40).flat_map(|value| vec![value; count]).collect();
                assert_eq!(submission.to_vec::<i32>(columns).unwrap(), expected);
            };
            for run in 0..runs {
                let data = [(run % 300) as i32; 200];
                let arguments = Arguments::new().variable(ids, &data).length(count, count_of(run));
                in_flight.push_back((
                    run,
                    program.run_with(&arguments.tensor(&caches[0], &caches[run % 2])).unwrap(),
                ));
                in_flight.drain(..in_flight.len().saturating_sub(IN_FLIGHT - 1)).for_each(check);
            }
            in_flight.into_iter().for_each(check);
        };
        program.warm(&Arguments::new().tensor(&caches[0], &caches[1])).unwrap();
        program.reserve_runs(IN_FLIGHT).unwrap();
        let warming = take_calls();
        assert!(
            ["vkAllocateMemory", "vkCreateFence", "vkCreateComputePipelines"]
                .iter()
                .all(|call| warming.contains_key(call))
        );

        replay(1000, &|_| 200);
        assert_eq!(take_calls(), BTreeMap::new(), "with the same lengths");
        replay(1000, &|run| run * 37 % 201);
        assert_eq!(take_calls(), BTreeMap::new(), "with new lengths");
    }
}
