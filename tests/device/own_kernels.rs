//! The caller's kernels as steps of a batch.

use std::sync::LazyLock;

use restride::{
    Arguments, Batch, Call, Context, DType, Error, Fault, Kernel, KernelOptions, Value,
};

use crate::{GPU, MINIMUM, iota, profiles};

/// `to[i] = from[i] * FACTOR + (keeps ? to[i] : 0)` for each of `count` words.
const SOURCE: &str = "#version 450
layout(local_size_x = 64) in;
layout(constant_id = 3) const int FACTOR = 1;
layout(binding = 0) readonly buffer From { int from[]; };
layout(binding = 1) buffer To { int to[]; };
layout(push_constant) uniform Pushed { uint keeps; uint count; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) to[i] = from[i] * FACTOR + (keeps == 1 ? to[i] : 0);
}";

static SPIRV: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let compiler = shaderc::Compiler::new().unwrap();
    let spirv =
        compiler.compile_into_spirv(SOURCE, shaderc::ShaderKind::Compute, "times", "main", None);
    spirv.unwrap().as_binary().to_vec()
});

pub fn times(gpu: &Context, factor: u32) -> Kernel {
    try_times(gpu, factor).unwrap()
}

pub fn try_times(gpu: &Context, factor: u32) -> restride::Result<Kernel> {
    // SAFETY: the shader needs no feature, and has these bindings.
    unsafe { gpu.kernel(&KernelOptions::new(&SPIRV, 2).constant(3, factor)) }
}

pub fn dispatch(batch: &mut Batch, call: Call) -> restride::Result<Vec<Value>> {
    // SAFETY: each call that is not refused binds as many words as it counts.
    unsafe { batch.dispatch(call) }
}

#[test]
fn a_kernel_runs_between_our_ops_at_any_length() {
    for gpu in profiles() {
        let (kernel, x) = (times(gpu, 3), gpu.upload(&iota(1000), [1000]).unwrap());
        let mut batch = gpu.batch();
        let count = batch.length(1000);
        let mut y = batch.shorten(&x, 0, count).unwrap();
        for _ in 0..3 {
            let call = Call::new(&kernel)
                .read(batch.reverse(y, &[0]).unwrap())
                .result(DType::I32, [count]);
            y = dispatch(
                &mut batch,
                call.push(0u32).push_extent(count).workgroups(count.scaled(1, 64), 1, 1),
            )
            .unwrap()[0];
        }
        let y = batch.download(y).unwrap();
        let program = batch.prepare().unwrap();
        drop(kernel);
        for length in [1000, 0, 1, 65, 999] {
            let run = program.run_with(&Arguments::new().length(count, length)).unwrap();
            assert!(
                run.to_vec::<i32>(y)
                    .unwrap()
                    .into_iter()
                    .eq((0..length as i32).rev().map(|n| 27 * n))
            );
        }
    }
}

#[test]
fn a_kernel_writes_any_view_and_reads_before_it_writes() {
    for (gpu, (offset, stride)) in
        profiles().into_iter().flat_map(|gpu| [(64, 1), (3, 1), (250, -2)].map(|view| (gpu, view)))
    {
        let (kernel, x) = (times(gpu, 1000), gpu.upload(&iota(300), [300]).unwrap());
        let (from, to) =
            (x.window([0], [100]).unwrap(), x.strided(offset, [100], [stride]).unwrap());
        let mut batch = gpu.batch();
        let before = batch.reverse(&x, &[0]).unwrap();
        dispatch(
            &mut batch,
            Call::new(&kernel).read(&from).write(&to).push([1u32, 100]).workgroups(2, 1, 1),
        )
        .unwrap();
        let [before, after] = [batch.download(before).unwrap(), batch.download(&x).unwrap()];
        let run = batch.submit().unwrap();

        let mut expected = iota(300);
        (0..100).for_each(|i| expected[offset.wrapping_add_signed(i * stride)] += 1000 * i as i32);
        assert_eq!(run.to_vec::<i32>(after).unwrap(), expected);
        assert!(run.to_vec::<i32>(before).unwrap().into_iter().eq((0..300).rev()));
    }
}

#[test]
fn kernels_wait_only_for_the_ranges_that_they_bind() {
    let (kernel, x) = (times(&GPU, 2), GPU.upload(&iota(256), [4, 64]).unwrap());
    let row = |row: usize| x.window([row, 0], [1, 64]).unwrap();
    for (pairs, barriers) in [([(0, 1), (2, 3)], 0), ([(0, 1), (1, 2)], 1), ([(0, 1), (2, 0)], 1)] {
        let mut batch = GPU.batch();
        for (from, to) in pairs {
            dispatch(
                &mut batch,
                Call::new(&kernel).read(&row(from)).write(&row(to)).push([0u32, 64]),
            )
            .unwrap();
        }
        let run = batch.submit().unwrap();
        run.wait().unwrap();
        assert_eq!(
            (run.stats().dispatches, run.stats().barriers, run.stats().scratch_bytes),
            (2, barriers, 0)
        );
    }
}

#[test]
fn a_call_past_a_limit_is_refused() {
    let (kernel, foreign, x) =
        (times(&MINIMUM, 1), times(&GPU, 1), MINIMUM.upload(&[1], [1]).unwrap());
    let (call, repeated) = (Call::new(&kernel).read(&x), x.strided(0, [2], [0]).unwrap());
    let cases = [
        (call.clone(), "`bindings` has 1 entries, but needs 2"),
        (call.clone().write(&repeated), "the destination's strides may reach an element twice"),
        (
            call.clone().write(&x).push([0u32; 32]).push(0u8),
            "129 bytes of push constants are above the limit of 128",
        ),
        (
            call.clone().write(&x).workgroups(1, 65_536, 1),
            "65536 workgroups are above the limit of 65535",
        ),
        (
            call.result(DType::U8, [(1 << 27) + 1]),
            "134217729 bytes in one binding are above the limit of 134217728",
        ),
        (Call::new(&foreign), "the tensor, image or kernel belongs to another context"),
    ];
    for (call, message) in cases {
        assert_eq!(
            dispatch(&mut MINIMUM.batch(), call).unwrap_err().to_string(),
            format!("dispatch: {message}")
        );
    }
    // SAFETY: these are refused before the driver sees them.
    let [not_spirv, too_many] = [(0, 1), (0x0723_0203, 5)]
        .map(|(word, bindings)| unsafe { MINIMUM.kernel(&KernelOptions::new(&[word], bindings)) });
    assert!(matches!(not_spirv, Err(Error::Invalid { fault: Fault::NotSpirv, .. })));
    assert!(matches!(
        too_many,
        Err(Error::Invalid { fault: Fault::TooMany { count: 5, limit: 4, .. }, .. })
    ));
}
