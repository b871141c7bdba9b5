//! Burn's Vulkan backend on one workload. `../README.md` has the output format.
//!
//! A sample is: call the tensor API (outputs come from Burn's memory pool), make each output
//! contiguous, since permutations and aligned slices are only views, and wait for the device.
//! Fusion is off, so every call is eager. Where Burn has several ways, each is reported.

use std::process::ExitCode;
use std::time::Instant;

use burn::tensor::ops::PadMode;
use burn::tensor::{DType, Device, DeviceKind, IndexingUpdateOp, Int, Tensor, TensorData};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;

type Dims = [usize; 4];

fn count(dims: &[usize]) -> usize {
    dims.iter().product()
}

fn offset(dims: Dims, at: Dims) -> usize {
    dims.iter().zip(at).fold(0, |sum, (n, i)| sum * n + i)
}

fn tabulate([a, b, c, d]: Dims, value_at: impl Fn(Dims) -> f32) -> Vec<f32> {
    (0..a * b * c * d).map(|i| value_at([i / d / c / b, i / d / c % b, i / d % c, i % d])).collect()
}

fn cpu_slice(x: &[f32], dims: Dims, start: Dims, size: Dims) -> Vec<f32> {
    tabulate(size, |at| x[offset(dims, std::array::from_fn(|k| at[k] + start[k]))])
}

fn cpu_pad(x: &[f32], dims: Dims, pads: [(usize, usize); 4], value: f32) -> Vec<f32> {
    tabulate(std::array::from_fn(|k| pads[k].0 + dims[k] + pads[k].1), |at| {
        let from: Dims = std::array::from_fn(|k| at[k].wrapping_sub(pads[k].0));
        let inside = from.iter().zip(dims).all(|(&i, n)| i < n);
        if inside { x[offset(dims, from)] } else { value }
    })
}

/// A result that may still be a view.
trait Output {
    fn dense(self) -> Self;
    fn download(self) -> Vec<f32>;
}

macro_rules! impl_output {
    ($tensor:ty) => {
        impl<const D: usize> Output for $tensor {
            fn dense(self) -> Self {
                let raw = self.try_into_primitive::<CubeBackend>().expect("a device tensor");
                Self::from_primitive::<CubeBackend>(into_contiguous(raw))
            }
            fn download(self) -> Vec<f32> {
                self.try_into_vec_as().expect("the download failed")
            }
        }
    };
}
impl_output!(Tensor<D>);
impl_output!(Tensor<D, Int>);

impl<T: Output> Output for Vec<T> {
    fn dense(self) -> Self {
        self.into_iter().map(T::dense).collect()
    }
    fn download(self) -> Vec<f32> {
        self.into_iter().flat_map(T::download).collect()
    }
}

fn report(right: bool, ms: f64, how: &str) {
    println!("{}\t{ms}\t{how}", if right { "ok" } else { "wrong" });
}

const HALO: [(usize, usize); 4] = [(0, 0), (0, 0), (1, 1), (1, 1)];

struct Bench {
    device: Device,
    seed: u64,
}

impl Bench {
    fn below(&mut self, bound: usize) -> usize {
        self.seed ^= self.seed << 13;
        self.seed ^= self.seed >> 7;
        self.seed ^= self.seed << 17;
        (self.seed >> 32) as usize % bound
    }

    /// Multiples of 1/1024 in (0, 1]: never zero, exact in f16, and sums of them are exact in f32.
    fn floats(&mut self, n: usize) -> Vec<f32> {
        (0..n).map(|_| (self.below(1024) + 1) as f32 / 1024.0).collect()
    }

    fn input<const D: usize>(&mut self, dims: [usize; D]) -> (Vec<f32>, Tensor<D>) {
        let data = self.floats(count(&dims));
        let tensor = Tensor::from_data(TensorData::new(data.clone(), dims), &self.device);
        (data, tensor)
    }

    fn indices(&mut self, n: usize, bound: usize) -> Vec<usize> {
        (0..n).map(|_| self.below(bound)).collect()
    }

    fn upload<const D: usize>(&self, indices: &[usize], dims: [usize; D]) -> Tensor<D, Int> {
        let data = TensorData::new(indices.iter().map(|&i| i as i32).collect(), dims);
        Tensor::from_data(data, (&self.device, DType::I32))
    }

    fn supports(&self, dtype: DType) -> bool {
        let supported = self.device.supports_dtype(dtype);
        if !supported {
            println!("skip\t\tBurn does not support {dtype:?} on this device");
        }
        supported
    }

    fn sample<T: Output>(&self, work: impl Fn() -> T) -> (f64, T) {
        self.device.sync().expect("the device failed");
        let begin = Instant::now();
        let output = work().dense();
        self.device.sync().expect("the device failed");
        (begin.elapsed().as_secs_f64() * 1e3, output)
    }

    fn measure<T: Output>(&self, how: &str, expected: &[f32], work: impl Fn() -> T) {
        // Checked many times: scatter_nd adds without atomics, so it can be right by luck.
        let right = (0..16).all(|_| self.sample(&work).1.download() == expected);
        let samples = if self.sample(&work).0 > 500.0 { 7 } else { 21 };
        let mut ms: Vec<f64> = (0..samples).map(|_| self.sample(&work).0).collect();
        ms.sort_by(f64::total_cmp);
        report(right, ms[samples / 2], how);
    }

    /// The shape may have a lower rank than the reference's four axes.
    fn slice<const D: usize>(
        &mut self,
        dims: [usize; D],
        start: [usize; D],
        size: [usize; D],
        dtype: DType,
    ) {
        if !self.supports(dtype) {
            return;
        }
        let widen = |v: [usize; D], fill| -> Dims {
            std::array::from_fn(|k| (k + D).checked_sub(4).map_or(fill, |k| v[k]))
        };
        let data = self.floats(count(&dims));
        let expected = cpu_slice(&data, widen(dims, 1), widen(start, 0), widen(size, 1));
        let x = Tensor::<D>::from_data(TensorData::new(data, dims), (&self.device, dtype));
        let ranges: [_; D] = std::array::from_fn(|k| start[k]..start[k] + size[k]);
        self.measure("slice", &expected, || x.clone().slice(ranges.clone()));
    }

    fn pad_nchw(&mut self) {
        let dims = [1, 64, 224, 224];
        let (data, x) = self.input(dims);
        let expected = cpu_pad(&data, dims, HALO, 0.0);
        self.measure("pad", &expected, || x.clone().pad(HALO, PadMode::Constant(0.0)));
    }

    fn pad_u8(&mut self) {
        if !self.supports(DType::U8) {
            return;
        }
        let bytes: Vec<u8> = (0..720 * 1280 * 3).map(|_| self.below(255) as u8 + 1).collect();
        let data: Vec<f32> = bytes.iter().map(|&b| b.into()).collect();
        let expected = cpu_pad(&data, [1, 720, 1280, 3], [(0, 0), (3, 3), (3, 3), (0, 0)], 114.0);
        let x = Tensor::<3, Int>::from_data(
            TensorData::new(bytes, [720, 1280, 3]),
            (&self.device, DType::U8),
        );
        self.measure("pad", &expected, || {
            x.clone().pad([(3, 3), (3, 3), (0, 0)], PadMode::Constant(114.0))
        });
    }

    fn gather_rows(&mut self) {
        let (data, x) = self.input([32000, 768]);
        let rows = self.indices(4096, 32000);
        let expected = tabulate([1, 1, 4096, 768], |[_, _, r, c]| data[rows[r] * 768 + c]);
        let (flat, nd) = (self.upload(&rows, [4096]), self.upload(&rows, [4096, 1]));
        self.measure("select", &expected, || x.clone().select(0, flat.clone()));
        self.measure("gather_nd", &expected, || x.clone().gather_nd::<2, 2>(nd.clone()));
    }

    fn gather_points(&mut self) {
        let (data, x) = self.input([2048, 2048]);
        let pairs = self.indices(2 << 20, 2048);
        let expected: Vec<f32> = pairs.chunks(2).map(|p| data[p[0] * 2048 + p[1]]).collect();
        let nd = self.upload(&pairs, [1 << 20, 2]);
        self.measure("gather_nd", &expected, || x.clone().gather_nd::<2, 1>(nd.clone()));
    }

    /// Times each of Burn's ways to scatter `updates` into `rows` of `base()`.
    fn scatter(
        &self,
        base: impl Fn() -> Tensor<2>,
        rows: &[usize],
        updates: Tensor<2>,
        op: IndexingUpdateOp,
        expected: &[f32],
    ) {
        let n = rows.len();
        let (flat, nd) = (self.upload(rows, [n]), self.upload(rows, [n, 1]));
        self.measure("scatter_nd", expected, || base().scatter_nd(nd.clone(), updates.clone(), op));
        self.measure("select_assign", expected, || {
            base().select_assign(0, flat.clone(), updates.clone(), op)
        });
        // select_assign loops over all updates in each invocation, and lavapipe ends a shader's
        // loops after 65,535 iterations.
        const BATCH: usize = 32768;
        if n > BATCH {
            self.measure("select_assign, 32768 updates a call", expected, || {
                (0..n).step_by(BATCH).fold(base(), |sum, at| {
                    let part = at..n.min(at + BATCH);
                    sum.select_assign(
                        0,
                        flat.clone().slice([part.clone()]),
                        updates.clone().slice([part]),
                        op,
                    )
                })
            });
        }
    }

    fn scatter_rows(&mut self) {
        let (mut expected, x) = self.input([16384, 256]);
        let (data, updates) = self.input([4096, 256]);
        let mut free: Vec<usize> = (0..16384).collect();
        let rows: Vec<usize> = (0..4096).map(|i| free.swap_remove(self.below(16384 - i))).collect();
        for (row, values) in rows.iter().zip(data.chunks(256)) {
            expected[row * 256..][..256].copy_from_slice(values);
        }
        // `x` stays shared, so Burn copies it before writing.
        self.scatter(|| x.clone(), &rows, updates, IndexingUpdateOp::Assign, &expected);
    }

    fn scatter_add(&mut self, n: usize, width: usize, bins: usize) {
        let (data, updates) = self.input([n, width]);
        let rows = self.indices(n, bins);
        let mut expected = vec![0.0; bins * width];
        for (i, value) in data.iter().enumerate() {
            expected[rows[i / width] * width + i % width] += value;
        }
        let zeros = || Tensor::zeros([bins, width], &self.device);
        self.scatter(zeros, &rows, updates, IndexingUpdateOp::Add, &expected);
    }

    /// No two of a row are equal, so that there is one right order.
    fn top_k(&mut self, rows: usize, width: usize, k: usize) {
        let (mut data, mut expected) = (vec![0.0; rows * width], Vec::new());
        for row in data.chunks_mut(width) {
            let mut free: Vec<usize> = (0..width).collect();
            for rank in 0..width {
                let at = free.swap_remove(self.below(width - rank));
                row[at] = (width as f32 / 2.0 - rank as f32) / 1024.0;
                expected.extend((rank < k).then_some(at as f32));
            }
        }
        let x = Tensor::<2>::from_data(TensorData::new(data, [rows, width]), &self.device);
        if k < width {
            self.measure("argtopk", &expected, || x.clone().argtopk(k, 1));
        } else {
            let times = (0..7).map(|_| self.sample(|| x.clone().argsort_descending(1)).0);
            let ms = times.fold(f64::MAX, f64::min);
            println!("skip\t\targsort downloads and sorts on the host, which took {ms:.1} ms");
        }
    }

    fn cumsum(&mut self) {
        let counts = self.indices(256 * 4096, 256);
        let mut expected: Vec<f32> = counts.iter().map(|&count| count as f32).collect();
        for at in (0..expected.len()).filter(|at| at % 4096 != 0) {
            expected[at] += expected[at - 1];
        }
        let x = self.upload(&counts, [256, 4096]);
        self.measure("cumsum", &expected, || x.clone().cumsum(1));
    }

    fn transpose_nhwc(&mut self) {
        let dims = [1, 64, 224, 224];
        let (data, x) = self.input(dims);
        let expected = tabulate([1, 224, 224, 64], |[n, h, w, c]| data[offset(dims, [n, c, h, w])]);
        self.measure("permute", &expected, || x.clone().permute([0, 2, 3, 1]));
    }

    fn chain_window(&mut self) {
        let (dims, pads) = ([1, 222, 222, 96], [(0, 0), (0, 2), (0, 2), (0, 0)]);
        let (data, x) = self.input(dims);
        let padded = cpu_pad(&data, dims, pads, 0.0);
        let expected = tabulate([32, 32, 7, 672], |[a, b, c, d]| {
            padded[offset([32, 7, 32, 672], [a, c, b, d])]
        });
        self.measure("pad, reshape, permute, reshape", &expected, || {
            let windows = x.clone().pad(pads, PadMode::Constant(0.0)).reshape([32, 7, 32, 7, 96]);
            windows.permute([0, 2, 1, 3, 4]).reshape([1024, 49, 96])
        });
    }

    fn small_ops(&mut self) {
        let (data, x) = self.input([64, 64]);
        let starts = || (0..1000usize).map(|i| (i % 32, 7 * i % 32));
        let expected: Vec<f32> = starts()
            .flat_map(|(r, c)| cpu_slice(&data, [1, 1, 64, 64], [0, 0, r, c], [1, 1, 32, 32]))
            .collect();
        self.measure("slice, one wait; Burn splits them into submissions", &expected, || {
            starts().map(|(r, c)| x.clone().slice([r..r + 32, c..c + 32])).collect::<Vec<_>>()
        });
    }

    fn new_shapes(&mut self) {
        let (mut times, mut right) = (Vec::new(), true);
        for side in 32..132 {
            let dims = [1, 8, side, side];
            let (data, x) = self.input(dims);
            let (ms, y) = self.sample(|| x.clone().pad(HALO, PadMode::Constant(0.0)));
            times.push(ms);
            right &= y.download() == cpu_pad(&data, dims, HALO, 0.0);
        }
        report(right, times.iter().sum(), &format!("pad; the first pad took {:.0} ms", times[0]));
    }
}

fn main() -> ExitCode {
    let device = Device::vulkan(DeviceKind::DefaultDevice);
    if let Some(identity) = device.identity() {
        println!("device\t\t{}", identity.name);
    }
    let mut b = Bench { device, seed: 0x1234_5678_9abc_def1 };
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "slice_kv" => b.slice([1, 32, 2048, 128], [0, 0, 512, 0], [1, 32, 1024, 128], DType::F16),
        "slice_qkv" => b.slice([2048, 2304], [0, 768], [2048, 768], DType::F32),
        "slice_crop" => b.slice([1, 64, 256, 256], [0, 0, 17, 9], [1, 64, 223, 223], DType::F32),
        "slice_rgb" => b.slice([1080, 1920, 4], [0, 0, 0], [1080, 1920, 3], DType::F32),
        "pad_nchw" => b.pad_nchw(),
        "pad_u8" => b.pad_u8(),
        "gather_rows" => b.gather_rows(),
        "gather_points" => b.gather_points(),
        "scatter_rows" => b.scatter_rows(),
        "scatter_sum" => b.scatter_add(65536, 64, 8192),
        "scatter_hot" => b.scatter_add(1 << 20, 1, 256),
        "transpose_nhwc" => b.transpose_nhwc(),
        "chain_window" => b.chain_window(),
        "small_ops" => b.small_ops(),
        "new_shapes" => b.new_shapes(),
        "top_k" => b.top_k(8, 150_000, 40),
        "top_k_experts" => b.top_k(4096, 256, 8),
        "argsort" => b.top_k(8, 32_000, 32_000),
        "cumsum" => b.cumsum(),
        _ => {
            eprintln!("usage: burn-peer WORKLOAD");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
