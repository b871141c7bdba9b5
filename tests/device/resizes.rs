//! Resizes against their definition, alone and fused with the ops around them.

use fastrand::Rng;
use restride::{
    AffineOptions, Align, Arguments, Batch, Context, CropOptions, DType, Fault, Filter,
    GatherOptions, Layout, Letterbox, PadMode, Profile, ResizeOptions, Result, Srgb, Tensor, Value,
};

use crate::host::{Host, coordinates, elements, float, float_bits};
use crate::seeds::seeds;
use crate::strict_driver::texels::{decode_srgb, encode_srgb};
use crate::{GPU, MINIMUM, SMALL_BINDINGS, fault, run, run_with_stats, strict_driver};

const BLENDED: [DType; 4] = [DType::U8, DType::F16, DType::BF16, DType::F32];

#[derive(Clone, Debug)]
pub struct Resize {
    axes: Vec<usize>,
    sizes: Vec<usize>,
    filter: Filter,
    align: Align,
    antialias: bool,
    dtype: DType,
    boxes: Option<Vec<[f32; 4]>>,
}

const OUTSIDE: f32 = 7.0;

impl Resize {
    pub fn random(rng: &mut Rng, shape: &[usize], dtype: DType) -> Self {
        let mut axes = Vec::from_iter(0..shape.len());
        rng.shuffle(&mut axes);
        axes.truncate(rng.usize(1..=2));
        let size = |&axis: &usize| match rng.u8(..5) {
            0 => shape[axis] * rng.usize(1..4),
            1 => shape[axis].div_ceil(rng.usize(1..12)),
            2 => 4 * rng.usize(1..5),
            _ => rng.usize(1..20),
        };
        let sizes = axes.iter().map(size).collect();
        let mut filter =
            rng.choice([Filter::Nearest, Filter::Linear, Filter::Cubic, Filter::Area]).unwrap();
        let mut align =
            rng.choice([Align::Centers, Align::Centers, Align::Corners, Align::Origin]).unwrap();
        let (mut result, mut boxes) =
            (if rng.bool() { dtype } else { rng.choice(BLENDED).unwrap() }, None);
        if !BLENDED.contains(&dtype) {
            (filter, result) = (Filter::Nearest, dtype);
        } else if axes.len() == 2 && rng.u8(..3) == 0 {
            let count = rng.usize(1..4);
            let mut one =
                || [0, 1, 0, 1].map(|at| (rng.f32() * 1.4 - 0.2) * shape[axes[at]] as f32);
            (filter, align, boxes) =
                (Filter::Linear, Align::Centers, Some((0..count).map(|_| one()).collect()));
        }
        align = if filter == Filter::Area { Align::Centers } else { align };
        let antialias = align == Align::Centers && boxes.is_none() && rng.bool();
        Self { axes, sizes, filter, align, antialias, dtype: result, boxes }
    }

    pub fn add(&self, batch: &mut Batch, x: Value) -> Result<Value> {
        let axes = Vec::from_iter(self.axes.iter().map(|&axis| axis as i64));
        let Some(boxes) = &self.boxes else {
            let options = ResizeOptions::new()
                .filter(self.filter)
                .align(self.align)
                .antialias(self.antialias);
            return batch.resize(x, &axes, &self.sizes, options.dtype(self.dtype));
        };
        let boxes = batch.upload(boxes.as_flattened(), [boxes.len(), 4])?;
        let options = CropOptions::new().value(OUTSIDE).dtype(self.dtype);
        batch.crop_resize(x, boxes, [axes[0], axes[1]], [&self.sizes[0], &self.sizes[1]], options)
    }

    /// The positions that result `i` of `m` reads along an axis of `n`, and their weights. None if it lies outside.
    fn taps(&self, [n, m, i]: [usize; 3], ends: Option<[f32; 2]>) -> Vec<(usize, f64)> {
        if self.filter == Filter::Nearest {
            let at = match self.align {
                Align::Centers => (2 * i + 1) * n / (2 * m),
                Align::Corners => (2 * i * (n - 1) + m - 1).checked_div(2 * (m - 1)).unwrap_or(0),
                _ => i * n / m,
            };
            return vec![(at, 1.0)];
        }
        let (ratio, i) = (n as f64 / m as f64, i as f64);
        let at = match (ends.map(|ends| ends.map(f64::from)), self.align) {
            (Some([low, high]), _) => low + (i + 0.5) * (high - low) / m as f64 - 0.5,
            (_, Align::Centers) => (i + 0.5) * ratio - 0.5,
            (_, Align::Corners) => i * (n - 1) as f64 / (m - 1).max(1) as f64,
            _ => i * ratio,
        };
        if ends.is_some() && !(0.0..n as f64).contains(&(at + 0.5)) {
            return Vec::new();
        }
        let weight = |j: f64| match (
            self.filter,
            (j - at).abs() / if self.antialias { ratio.max(1.0) } else { 1.0 },
        ) {
            (Filter::Area, _) => ((j + 1.0).min((i + 1.0) * ratio) - j.max(i * ratio)).max(0.0),
            (Filter::Linear, x) => (1.0 - x).max(0.0),
            (_, x @ ..1.0) => 1.5 * x.powi(3) - 2.5 * x * x + 1.0,
            (_, x @ ..2.0) => -0.5 * x.powi(3) + 2.5 * x * x - 4.0 * x + 2.0,
            _ => 0.0,
        };
        let taps = Vec::from_iter((0..n).map(|j| (j, weight(j as f64))).filter(|tap| tap.1 != 0.0));
        let total: f64 = taps.iter().map(|tap| tap.1).sum();
        taps.into_iter().map(|(j, weight)| (j, weight / total)).collect()
    }

    pub fn check(&self, x: &Host, y: &Host) {
        let mut shape = x.shape.clone();
        self.axes.iter().zip(&self.sizes).for_each(|(&axis, &size)| shape[axis] = size);
        let leading = usize::from(self.boxes.is_some());
        assert_eq!(
            (&y.shape[leading..], y.dtype, y.layout),
            (&shape[..], self.dtype, x.layout),
            "{self:?}"
        );
        let largest = x.data.iter().map(|&bits| value(bits, x.dtype).abs()).fold(0.0, f64::max);
        for at in coordinates(&y.shape) {
            let mut taps = vec![(at[leading..].to_vec(), 1.0)];
            for (nth, &axis) in self.axes.iter().enumerate() {
                let ends = self.boxes.as_ref().map(|all| [all[at[0]][nth], all[at[0]][nth + 2]]);
                let own = self.taps([x.shape[axis], shape[axis], at[leading + axis]], ends);
                let moved = |(from, weight): &(Vec<usize>, f64), &(to, factor): &(usize, f64)| {
                    ([&from[..axis], &[to], &from[axis + 1..]].concat(), weight * factor)
                };
                taps = taps
                    .iter()
                    .flat_map(|tap| own.iter().map(move |next| moved(tap, next)))
                    .collect();
            }
            if self.filter == Filter::Nearest && x.dtype == y.dtype {
                assert_eq!(y.get(&at), x.get(&taps[0].0), "{self:?} at {at:?}");
                continue;
            }
            let sum: f64 = taps.iter().map(|(at, weight)| weight * value(x.get(at), x.dtype)).sum();
            let expected = if taps.is_empty() { OUTSIDE.into() } else { sum };
            let [low, high] = [-1e-3, 1e-3]
                .map(|error| value(nearest(expected + error * largest, y.dtype), y.dtype));
            let found = value(y.get(&at), y.dtype);
            assert!(
                (low..=high).contains(&found),
                "{found} for {expected} at {at:?} of {:?}: {self:?}",
                x.shape
            );
        }
    }
}

pub fn value(bits: u64, dtype: DType) -> f64 {
    match dtype {
        DType::I8 => (bits as i8).into(),
        _ => float(bits, dtype).map_or(bits as f64, f64::from),
    }
}

pub fn nearest(value: f64, dtype: DType) -> u64 {
    match dtype {
        DType::U8 => (value.round_ties_even() as u8).into(),
        DType::I8 => (value.round_ties_even() as i8 as u8).into(),
        _ => float_bits(value as f32, dtype),
    }
}

pub fn noise(rng: &mut Rng, dtype: DType, shape: Vec<usize>) -> Host {
    let mut one = |_| match dtype {
        DType::F16 | DType::BF16 | DType::F32 => float_bits(rng.f32() * 300.0 - 40.0, dtype),
        _ => crate::host::truncate(rng.u64(..), dtype),
    };
    Host { dtype, data: coordinates(&shape).map(&mut one).collect(), shape, layout: Layout::Dense }
}

pub fn download(tensor: &Tensor) -> Host {
    let dense = run_with_stats(tensor.context(), |batch| batch.unpack(tensor)).0;
    let data = elements(&dense.to_bytes().unwrap(), tensor.dtype());
    Host { dtype: tensor.dtype(), shape: tensor.shape().to_vec(), layout: tensor.layout(), data }
}

/// A move or a conversion that leaves no axis empty, and keeps the rank.
pub fn random_step(rng: &mut Rng, batch: &mut Batch, x: Value) -> Result<Value> {
    let (shape, dtype) = (batch.shape(x)?.to_vec(), batch.dtype(x)?);
    let axis = rng.usize(..shape.len());
    let only = |own: (i64, i64)| {
        Vec::from_iter((0..shape.len()).map(|at| if at == axis { own } else { (0, 0) }))
    };
    let paddings = only((rng.i64(0..5), rng.i64(0..5)));
    match rng.u8(..if BLENDED.contains(&dtype) { 12 } else { 8 }) {
        0 => batch.pad(x, &paddings, rng.u8(..3)),
        1 => batch.pad_with(x, &paddings, PadMode::Reflect),
        2 => batch.pad(x, &only((-rng.i64(0..shape[axis] as i64), 0)), 0),
        3 => batch.reverse(x, &[axis as i64]),
        4 | 5 => {
            let mut order = Vec::from_iter(0..shape.len() as i64);
            rng.shuffle(&mut order);
            batch.transpose(x, &order)
        }
        6 => {
            let indices = batch.upload(&[(); 4].map(|()| rng.i32(0..=shape[axis] as i32)), [4])?;
            batch.gather(x, indices, axis as i64, GatherOptions::new())
        }
        7 if rng.bool() => batch.pack(x),
        7 => batch.reshape(x, &Vec::from_iter(shape.iter().rev().map(|&length| length as i64))),
        8 => batch.cast(x, rng.choice(BLENDED).unwrap()),
        _ => {
            let each = Vec::from_iter(
                (axis..shape.len()).map(|at| if at == axis { shape[at] } else { 1 }),
            );
            let scale = batch.upload(&Vec::from_iter((0..shape[axis]).map(|_| rng.f32())), each)?;
            let options = AffineOptions::new().bias(3.0).dtype(rng.choice(BLENDED).unwrap());
            batch.affine(
                x,
                if rng.bool() { options.scale(scale) } else { options.scale(0.5).max(90.0) },
            )
        }
    }
}

/// The resize agrees with its definition, and fusing it with the ops around it changes no bit.
fn check_chain(gpu: &Context, seed: u64) {
    println!("seed {seed}");
    let rng = &mut Rng::with_seed(seed);
    let dtype = rng.choice([&BLENDED[..], &BLENDED, &[DType::I16, DType::I64]].concat()).unwrap();
    let rank = rng.usize(1..=4);
    let shape = (0..rank)
        .map(
            |_| if rng.bool() { rng.usize(1..5) } else { rng.usize(1..[300, 60, 20, 9][rank - 1]) },
        )
        .collect();
    let input = noise(rng, dtype, shape).upload(gpu, 0);
    let [fused, unfused] = [true, false].map(|fuses| {
        let (rng, mut batch) = (&mut rng.clone(), gpu.batch());
        batch.set_fusion(fuses);
        let x = batch.unpack(&input).unwrap();
        let x = (0..rng.usize(..3)).try_fold(x, |x, _| random_step(rng, &mut batch, x)).unwrap();
        let resize = Resize::random(rng, batch.shape(x).unwrap(), batch.dtype(x).unwrap());
        let y = resize.add(&mut batch, x).unwrap();
        let z = (0..rng.usize(..4)).try_fold(y, |x, _| random_step(rng, &mut batch, x)).unwrap();
        let outputs = Vec::from_iter(
            [z, x, y]
                .into_iter()
                .take(if fuses { 1 } else { 3 })
                .map(|own| batch.output(own).unwrap()),
        );
        batch.submit().unwrap().wait().unwrap();
        if let [_, x, y] = &outputs[..] {
            resize.check(&download(x), &download(y));
        }
        outputs[0].to_bytes().unwrap()
    });
    assert!(fused == unfused);
}

#[test]
fn random_chains() {
    // Each compiles several large pipelines, so the strict driver takes most.
    seeds()
        .step_by(5)
        .zip([&GPU, &MINIMUM, &SMALL_BINDINGS].iter().cycle())
        .for_each(|(seed, gpu)| check_chain(gpu, seed));
}

#[test]
fn random_chains_on_the_strict_driver() {
    // Few pipelines serve two seeds, and those of all would take gigabytes.
    seeds().for_each(|seed| check_chain(&crate::rules::contexts()[seed as usize % 4], seed));
}

fn check_alone(gpu: &Context, resize: &Resize, x: &Host) -> restride::Stats {
    let input = x.upload(gpu, 0);
    let (y, stats) =
        run_with_stats(gpu, |batch| batch.unpack(&input).and_then(|x| resize.add(batch, x)));
    resize.check(x, &download(&y));
    stats
}

fn along(axes: &[usize], sizes: &[usize], filter: Filter, dtype: DType) -> Resize {
    Resize {
        axes: axes.into(),
        sizes: sizes.into(),
        filter,
        align: Align::Centers,
        antialias: true,
        dtype,
        boxes: None,
    }
}

#[test]
fn a_plane_may_exceed_a_binding() {
    let (gpu, rng) = (
        strict_driver::open(Profile::Minimum, |limits| limits.max_binding_bytes = 4096),
        &mut Rng::with_seed(1),
    );
    for (shape, axes) in
        [(vec![40, 50], [1, 0]), (vec![2, 3, 1100], [0, 2]), (vec![3, 4, 300], [0, 1])]
    {
        let x = noise(rng, DType::F32, shape);
        for filter in [Filter::Nearest, Filter::Linear, Filter::Cubic, Filter::Area] {
            check_alone(&gpu, &along(&axes, &[5, 7], filter, DType::F16), &x);
        }
        let boxes = Some(vec![[-1.0, 0.5, 2.5, 60.0], [1.9, 3.0, 0.2, 0.1]]);
        check_alone(
            &gpu,
            &Resize { boxes, antialias: false, ..along(&axes, &[3, 5], Filter::Linear, DType::U8) },
            &x,
        );
    }
    let boxes = Some((0..300).map(|at| [0.0, at as f32 / 100.0, 2.0, 4.0]).collect());
    check_alone(
        &gpu,
        &Resize { boxes, antialias: false, ..along(&[0, 1], &[1, 2], Filter::Linear, DType::F32) },
        &noise(rng, DType::U8, vec![2, 4]),
    );
}

#[test]
fn nearest_rounds_to_another_type_as_any_filter_does() {
    let x = GPU.upload(&[0.5f32, 1.5, 2.75, 300.0], [4]).unwrap();
    let options = ResizeOptions::new().filter(Filter::Nearest).dtype(DType::U8);
    assert_eq!(run::<u8>(&GPU, |batch| batch.resize(&x, &[0], [4], options)), [0, 2, 3, 255]);
}

#[test]
fn long_axes_keep_exact_positions_and_short_loops() {
    let rng = &mut Rng::with_seed(2);
    let x = noise(rng, DType::F32, vec![1_000_003]);
    for align in [Align::Centers, Align::Corners, Align::Origin] {
        check_alone(
            &GPU,
            &Resize {
                align,
                antialias: false,
                ..along(&[0], &[777_777], Filter::Nearest, DType::F32)
            },
            &x,
        );
    }
    // Noise would average out, and hide a wrong weight.
    let steps = x.tabulate(&x.shape, |at| float_bits((at[0] / 70_001 % 2) as f32, DType::F32));
    for filter in [Filter::Linear, Filter::Cubic, Filter::Area] {
        assert_eq!(check_alone(&GPU, &along(&[0], &[7], filter, DType::F32), &steps).dispatches, 2);
    }
}

#[test]
fn a_letterbox_with_its_moves_and_its_normalisation_is_one_dispatch() {
    let frame = noise(&mut Rng::with_seed(3), DType::U8, vec![45, 80, 3]).upload(&GPU, 0);
    let [scale, bias] =
        [[0.5f32, 0.25, 2.0], [1.0, 2.0, 3.0]].map(|own| GPU.upload(&own, [3, 1, 1]).unwrap());
    let (y, stats) = run_with_stats(&GPU, |batch| {
        let rgb = batch.reverse(&frame, &[2])?;
        let (y, fit) = batch.letterbox(rgb, [0, 1], [32, 32], 114, ResizeOptions::new())?;
        assert_eq!((fit.size, fit.offset), ([18, 32], [7, 0]));
        let planes = batch.transpose(y, &[2, 0, 1])?;
        batch.affine(planes, AffineOptions::new().scale(&scale).bias(&bias))
    });
    assert!(stats.dispatches == 1 && stats.scratch_bytes < 1024, "{stats:?}");
    let y = download(&y);
    let picture =
        run::<u8>(&GPU, |batch| batch.resize(&frame, &[0, 1], [18, 32], ResizeOptions::new()));
    for at in coordinates(&y.shape) {
        let inside =
            at[1].checked_sub(7).and_then(|row| picture.get((row * 32 + at[2]) * 3 + 2 - at[0]));
        let expected =
            f64::from(*inside.unwrap_or(&114)) * [0.5, 0.25, 2.0][at[0]] + 1.0 + at[0] as f64;
        assert_eq!(value(y.get(&at), y.dtype), expected, "{at:?}");
    }
    assert_eq!(Letterbox::new([1000, 1], [5, 9]).size, [5, 1]);
}

#[test]
fn a_random_letterbox_is_a_resize_in_a_border() {
    for mut rng in seeds().map(Rng::with_seed) {
        let [from, to] = [(); 2].map(|()| [rng.usize(1..40), rng.usize(1..40)]);
        let x = noise(&mut rng, DType::U8, vec![from[0], from[1], 3]).upload(&GPU, 0);
        let options =
            ResizeOptions::new().filter([Filter::Nearest, Filter::Linear][rng.usize(..2)]);
        let Letterbox { size, offset, .. } = Letterbox::new(from, to);
        let border =
            |axis: usize| (offset[axis] as i64, (to[axis] - size[axis] - offset[axis]) as i64);
        let got = run::<u8>(&GPU, |batch| Ok(batch.letterbox(&x, [0, 1], to, 114, options)?.0));
        let expected = run::<u8>(&GPU, |batch| {
            batch.set_fusion(false);
            let y = batch.resize(&x, &[0, 1], size.map(|own| own as i64), options)?;
            batch.pad(y, &[border(0), border(1), (0, 0)], 114)
        });
        assert_eq!(got, expected, "{from:?} into {to:?}");
    }
}

#[test]
fn sizes_may_follow_lengths() {
    let (gpu, x) = (
        strict_driver::open(Profile::Gpu, |_| {}),
        noise(&mut Rng::with_seed(4), DType::F16, vec![30, 40]),
    );
    let input = x.upload(&gpu, 0);
    for filter in [Filter::Nearest, Filter::Cubic, Filter::Area] {
        let mut batch = gpu.batch();
        let (columns, size) = (batch.length(40), batch.length(50));
        let part = batch.shorten(&input, 1, columns).unwrap();
        let options = ResizeOptions::new().filter(filter).antialias(true);
        let y = batch
            .resize(part, &[0, 1], [9.into(), restride::Extent::from(size)], options)
            .and_then(|y| batch.download(y))
            .unwrap();
        let program = batch.prepare().unwrap();
        let (pipelines, scratch) = (gpu.pipeline_count(), program.scratch_bytes());
        for [from, to] in [[40, 50], [37, 3], [1, 8], [22, 1]] {
            let bytes = program
                .run_with(&Arguments::new().length(columns, from).length(size, to))
                .unwrap()
                .to_bytes(y)
                .unwrap();
            let found = Host { shape: vec![9, to], data: elements(&bytes, x.dtype), ..x };
            along(&[0, 1], &[9, to], filter, x.dtype)
                .check(&x.tabulate(&[30, from], |at| x.get(&at)), &found);
        }
        assert_eq!((gpu.pipeline_count(), program.scratch_bytes()), (pipelines, scratch));
        assert!(matches!(
            fault(program.run_with(&Arguments::new().length(size, 0))),
            Fault::TooSmall { .. }
        ));
    }
}

#[test]
fn wild_boxes_give_the_value_and_an_infinity_stays_where_it_has_weight() {
    let x = GPU.upload(&[1.0, f32::INFINITY, 3.0, 4.0], [1, 4]).unwrap();
    let (nan, huge) = (f32::NAN, f32::MAX);
    let boxes = [
        [0.0, 0.0, 1.0, 4.0],
        [0.0, nan, 1.0, 4.0],
        [-huge, 0.0, huge, 4.0],
        [0.0, 0.0, 1.0, f32::INFINITY],
    ];
    let boxes = GPU.upload(boxes.as_flattened(), [4, 4]).unwrap();
    let y = run::<f32>(&GPU, |batch| {
        batch.crop_resize(&x, &boxes, [0, 1], [1, 4], CropOptions::new().value(-1.0))
    });
    assert_eq!(y, [&[1.0, f32::INFINITY, 3.0, 4.0][..], &[-1.0; 12]].concat());
}

#[test]
fn affine_encodes_before_its_scale_and_decodes_after_its_bias() {
    let values = Vec::from_iter((-20..300).map(|at| at as f32 / 255.0));
    let x = GPU.upload(&values, [values.len()]).unwrap();
    for curve in [Srgb::Encode, Srgb::Decode] {
        let y = run::<f32>(&GPU, |batch| {
            batch.affine(&x, AffineOptions::new().srgb(curve).scale(2.0).bias(0.25).max(2.0))
        });
        for (x, y) in values.iter().map(|&own| f64::from(own)).zip(y) {
            let expected = if curve == Srgb::Encode {
                2.0 * encode_srgb(x) + 0.25
            } else {
                decode_srgb(2.0 * x + 0.25)
            };
            assert!((f64::from(y) - expected.min(2.0)).abs() < 1e-4, "{curve:?} of {x} is {y}");
        }
    }
}

#[test]
fn wrong_arguments_are_refused() {
    let (mut batch, options) = (GPU.batch(), ResizeOptions::new());
    let [floats, ints] =
        [DType::F32, DType::I32].map(|dtype| GPU.zeros(dtype, [2, 3, 4], Layout::Dense).unwrap());
    let refused = [
        fault(batch.resize(&ints, &[0], [2], options)),
        fault(batch.resize(&floats, &[0, 1, 2], [2, 2, 2], options)),
        fault(batch.resize(&floats, &[0, 1], [2], options)),
        fault(batch.resize(&floats, &[0], [2], options.antialias(true).align(Align::Origin))),
        fault(batch.resize(&floats, &[0, 1], [1 << 20, 1 << 20], options)),
        fault(batch.crop_resize(&floats, &floats, [0, 1], [2, 2], CropOptions::new())),
        fault(batch.letterbox(&floats, [0, 1], [0, 2], 0, options)),
    ];
    let expected = [
        "`x` has type i32, but needs u8, f16, bf16 or f32",
        "`axes` has 3 entries, but needs 2",
        "`sizes` has 1 entries, but needs 2",
        "`antialias` and the filter `area` need the alignment `centers`",
        "1099511627776 positions along the resized axes are above the limit of 1073741824",
        "`boxes` has rank 3, but needs 2",
        "`sizes` is 0, but must be at least 1",
    ];
    assert_eq!(refused.map(|fault| fault.to_string()), expected);
}
