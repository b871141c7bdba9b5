//! The rules that software drivers let pass, on a device that does not.

use std::time::Duration;

use restride::vk::{self, Handle};
use restride::{
    Arguments, Context, ContextOptions, DType, Error, HostBuffer, HostDevice, Layout, Profile,
    Result, ScatterOptions, Tensor, TriangleOptions, f16,
};

use crate::case::Case;
use crate::random_family::FAMILY;
use crate::random_ops::CORE;
use crate::seeds::seeds;
use crate::{fast_paths, iota, property, random_conversions, run, strict_driver};

pub fn contexts() -> [Context; 4] {
    [
        strict_driver::open(Profile::Auto, |_| {}),
        strict_driver::open(Profile::Gpu, |_| {}),
        strict_driver::open(Profile::Minimum, |limits| limits.max_binding_bytes = 4096),
        strict_driver::open(Profile::Minimum, |limits| limits.max_workgroups = 3),
    ]
}

/// Checks a case for every `step`th seed.
pub fn strictly(step: usize, size: usize, build: impl Fn(&mut Case)) {
    let contexts = contexts();
    for (seed, gpu) in seeds().step_by(step).zip(contexts.iter().cycle()) {
        let mut case = Case::new(gpu, seed, size);
        build(&mut case);
        case.check();
    }
}

#[test]
fn chains() {
    strictly(1, 1000, |case| property::chain(case, &[CORE, FAMILY].concat()));
}

#[test]
fn conversions() {
    strictly(1, 1500, random_conversions::chain);
}

#[test]
fn conversions_unfused_and_in_tiles() {
    strictly(3, 600, |case| {
        case.batch.set_fusion(false);
        random_conversions::chain(case);
    });
    strictly(9, 300, random_conversions::transposed);
}

#[test]
fn many_small_ops() {
    strictly(10, 300, property::many_small_ops);
}

#[test]
fn overlapping_writes() {
    strictly(2, 600, property::overlapping_writes);
}

#[test]
fn specialised_kernels() {
    strictly(10, 300, property::large_planes);
    fast_paths::SHAPED.iter().for_each(|build| strictly(10, 300, build));
}

#[test]
fn the_tiles_of_an_integrated_gpu() {
    let device_type = vk::PhysicalDeviceType::INTEGRATED_GPU;
    let mut hardware = strict_driver::Hardware { device_type, ..Default::default() };
    // This driver takes any write to mapped memory for a readback, so tensors must not lie there.
    hardware.memory_types.remove(1);
    strict_driver::use_hardware(hardware);
    let gpu = strict_driver::open(Profile::Auto, |_| {});
    for (seed, build) in
        seeds().step_by(20).zip([fast_paths::tiles, fast_paths::short_concats].iter().cycle())
    {
        let mut case = Case::new(&gpu, seed, 300);
        build(&mut case);
        case.check();
    }
}

#[test]
fn sorted_scatters() {
    for gpu in &contexts()[1..3] {
        let keys: Vec<_> = (0..2500).map(|at| at * at % 1013 * 25 + at % 2).collect();
        let indices = gpu.upload(&keys, [2500, 1]).unwrap();
        let updates = gpu.upload(&[f16::ONE; 2500], [2500]).unwrap();
        let sums = run::<f16>(gpu, |batch| {
            let length = if gpu.limits().max_binding_bytes > 4096 { 60_000 } else { 3000 };
            let y = batch.scatter_nd_filled(
                [length],
                0,
                &indices,
                &updates,
                ScatterOptions::new().include_base(true),
            )?;
            batch.slice(y, &[0], &[3000])
        });
        let count = |key| keys.iter().filter(|&&other| other == key).count() as f32;
        assert!(sums.iter().map(|sum| sum.to_f32()).eq((0..3000).map(count)));
    }
}

#[test]
fn runs_in_flight_keep_their_own_arguments_and_a_wait_can_time_out() {
    let gpu = strict_driver::open(Profile::Gpu, |_| {});
    let (x, mut batch) = (gpu.upload(&iota(9), [9]).unwrap(), gpu.batch());
    let index = batch.variable(&[0], [1]).unwrap();
    let y = batch.gather_nd(&x, index).and_then(|y| batch.download(y)).unwrap();
    let program = batch.prepare().unwrap();
    let runs =
        [3, 8, 5].map(|at| program.run_with(&Arguments::new().variable(index, &[at])).unwrap());
    drop((x, program));
    assert_eq!(runs[2].wait_timeout(Duration::from_secs(1)), Ok(false));
    assert_eq!(runs.map(|run| run.to_vec::<i32>(y).unwrap()[0]), [3, 8, 5]);
}

/// This device finishes only in an endless wait.
#[test]
fn a_context_can_bound_every_wait() {
    // SAFETY: the functions have Vulkan's signatures, and the context stays on this thread.
    let options = unsafe { ContextOptions::new().loader(strict_driver::instance_function) };
    let gpu = Context::with_options(options.timeout(Duration::from_secs(1))).unwrap();
    let (x, run) = (gpu.upload(&[1], [1]).unwrap(), gpu.batch().submit().unwrap());
    let large = gpu.upload(&vec![0u8; 9 << 20], [9 << 20]);
    assert_eq!(
        [run.wait().err(), x.to_bytes().err(), large.err()],
        [const { Some(Error::TimedOut) }; 3]
    );
    assert_eq!((run.wait_timeout(Duration::MAX), run.wait()), (Ok(true), Ok(())));
}

/// As u8 the rows lie around byte 2^31, and as f16 around 2^32.
#[test]
fn a_gather_finds_rows_past_two_and_four_gibibytes() {
    let rows = [239_673, 239_674, 262_143];
    for (binding, dtype) in [(1 << 27, DType::U8), (1 << 30, DType::F16)] {
        let gpu = strict_driver::open(Profile::Gpu, |limits| limits.max_binding_bytes = binding);
        let table = gpu.allocate(dtype, [262_144, 8960], Layout::Dense).unwrap();
        let bytes: Vec<_> = (0..3 * 8960 * dtype.size()).map(|at| (at % 251) as u8).collect();
        let (data, mut batch) =
            (gpu.upload_bytes(&bytes, dtype, [3, 8960], Layout::Dense).unwrap(), gpu.batch());
        for (at, row) in rows.into_iter().enumerate() {
            let [from, to] = [(&data, at), (&table, row as usize)]
                .map(|(x, row)| x.window([row, 0], [1, 8960]).unwrap());
            batch.write(&from, &to).unwrap();
        }
        let y = batch.gather_nd(&table, &gpu.upload(&rows, [3, 1]).unwrap()).unwrap();
        let y = batch.output(y).unwrap();
        batch.submit().unwrap().wait().unwrap();
        assert!(y.to_bytes().unwrap() == bytes);
    }
}

#[test]
fn a_pad_writes_its_last_row_past_two_gibibytes() {
    let gpu = strict_driver::open(Profile::Gpu, |_| {});
    strict_driver::run_only_the_ends(16);
    let (x, mut batch) =
        (gpu.allocate(DType::U8, [32_769, 32_768], Layout::Dense).unwrap(), gpu.batch());
    let ones = batch.full(DType::U8, [1, 32_768], Layout::Dense, 1).unwrap();
    batch.write(ones, &x.window([32_768, 0], [1, 32_768]).unwrap()).unwrap();
    let y = batch.pad(&x, &[(0, 0), (0, 32_768)], 2).and_then(|y| batch.output(y)).unwrap();
    batch.submit().unwrap().wait().unwrap();
    let last = y.window([32_768, 0], [1, 65_536]).unwrap().to_vec::<u8>().unwrap();
    assert!(last == [[1; 32_768], [2; 32_768]].concat());
}

/// What a host finds in its mapped buffer of `N` words, after `job` has had it as a tensor.
fn as_guest<const N: usize>(job: impl FnOnce(&Context, &Tensor) -> Result<()>) -> [i32; N] {
    let bytes = 4 * N as u64;
    let (get_instance_proc_addr, usage) =
        (strict_driver::instance_function as _, vk::BufferUsageFlags::STORAGE_BUFFER);
    let (instance, physical, queue) =
        (Handle::from_raw(1), Handle::from_raw(1), Handle::from_raw(1));
    // SAFETY: this driver takes any handles for these, and its third type of memory is mapped and cached.
    unsafe {
        let device = ash::Instance::load(&ash::StaticFn { get_instance_proc_addr }, instance);
        let device = device.create_device(physical, &Default::default(), None).unwrap();
        let buffer =
            device.create_buffer(&vk::BufferCreateInfo::default().size(bytes), None).unwrap();
        let info = vk::MemoryAllocateInfo::default().allocation_size(bytes).memory_type_index(2);
        let memory = device.allocate_memory(&info, None).unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        let host = HostDevice::new(
            get_instance_proc_addr,
            instance,
            physical,
            device.handle(),
            vk::API_VERSION_1_1,
            0,
        );
        let gpu = Context::adopt(host.queue(queue, |submit| submit()), Default::default()).unwrap();

        let lent = HostBuffer::new(buffer, bytes, usage);
        job(&gpu, &gpu.borrow_buffer(lent, 0, DType::I32, [N], Layout::Dense).unwrap()).unwrap();
        *device.map_memory(memory, 0, bytes, Default::default()).unwrap().cast()
    }
}

/// The host may read its mapped buffer after nothing but its fence.
#[test]
fn a_guest_shows_its_writes_to_the_host() {
    let found = as_guest(|gpu, y| {
        let mut batch = gpu.batch();
        let x = batch.reverse(&gpu.upload(&iota(3), [3])?, &[0])?;
        batch.write(x, y)?;
        batch.submit()?.wait()
    });
    assert_eq!(found, [2, 1, 0]);
}

/// A host's buffer may end after one word, which is less than the constant's element.
#[test]
fn a_constant_operand_is_not_loaded_from_the_binding_of_another() {
    let found = as_guest(|gpu, lent| {
        let (x, mut batch) = (lent.reshape([1, 1])?, gpu.batch());
        batch.write(&gpu.upload(&[5], [1])?, lent)?;
        batch.submit()?.wait()?;

        let mut batch = gpu.batch();
        let diagonal = batch.full(DType::I64, [1], Layout::Dense, -1)?;
        let y = batch.triangle(&x, TriangleOptions::new().diagonal_at(diagonal).value(9))?;
        let y = batch.download(y)?;
        assert_eq!(batch.submit()?.to_vec::<i32>(y)?, [9]);
        Ok(())
    });
    assert_eq!(found, [5]);
}
