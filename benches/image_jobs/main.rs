//! A game's jobs on images, each as a prepared program and as the shader that a user would write for it.
//!
//! The two take turns on one device, and their results are compared. An argument picks the jobs whose names contain it.
#![allow(unsafe_code, clippy::unwrap_used, reason = "it plays the host")]

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/device/engine.rs"]
mod engine;
mod jobs;
#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/device/loader.rs"]
mod loader;
mod rival;

use std::time::{Duration, Instant};

use restride::{
    Batch, Context, ContextOptions, DType, Filter, Layout, Letterbox, Profile, Result, Tensor,
    Value, f16, vk,
};

use engine::{ANY_USAGE, Engine, Image};
use rival::{Bound, Rival};

const HDR: vk::Format = vk::Format::R16G16B16A16_SFLOAT;
const FULL_HD: [u32; 2] = [1920, 1080];

struct Bench<'a> {
    engine: &'a Engine,
    gpu: Context,
    wanted: String,
}

impl Bench<'_> {
    fn image(&self, format: vk::Format, size: [u32; 2], texels: &[u8]) -> Image<'_> {
        let (image, staged) =
            (self.engine.image(format, size), self.engine.buffer(texels, ANY_USAGE));
        drop(self.engine.submit(|commands| image.copy(commands, &staged, true)));
        image
    }

    fn halves(&self, format: vk::Format, size: [u32; 2], channels: u32) -> Image<'_> {
        self.image(format, size, bytemuck::cast_slice(&noise(size[0] * size[1] * channels)))
    }

    /// Prints the median ratio over three seconds of turns. `results` gives ours and the rival's.
    fn race(
        &self,
        name: &str,
        batch: Batch,
        rival: Rival,
        results: impl FnOnce() -> Result<[Vec<f16>; 2]>,
    ) -> Result<()> {
        let (program, mut turns) = (batch.prepare()?, Vec::new());
        let timed = |run: &dyn Fn() -> Result<()>| {
            let start = run().map(|()| Instant::now())?;
            run().map(|()| start.elapsed())
        };
        let start = Instant::now();
        while turns.len() < 21 || start.elapsed() < Duration::from_secs(3) {
            let ours = timed(&|| program.run()?.wait())?;
            let theirs = timed(&|| {
                drop(self.engine.submit(|commands| rival.record(self.engine, commands)));
                Ok(())
            })?;
            turns.push((ours.div_duration_f64(theirs), ours, theirs));
        }
        // A sampler may have only eight bits for a weight.
        let [ours, theirs] = results()?;
        let is_near = |(a, b): (&f16, &f16)| (a.to_f32() - b.to_f32()).abs() < 0.01;
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_near),
            "{name}: the results differ"
        );

        turns.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((ratio, ours, theirs), stats) = (turns[turns.len() / 2], program.stats());
        let (commands, scratch) = (stats.dispatches + stats.transfers, program.scratch_bytes());
        println!(
            "  {name:24} {ratio:5.2}   ({ours:.2?} over {theirs:.2?}), commands: {commands}, scratch: {scratch}"
        );
        Ok(())
    }

    /// A job whose result is a tensor, which the rival binds at 3.
    fn to_tensor(
        &self,
        name: &str,
        job: impl FnOnce(&mut Batch) -> Result<Value>,
        (glsl, bound): (&str, Vec<(usize, Bound)>),
        (pushed, invocations): (&[u32], [u32; 3]),
    ) -> Result<()> {
        if !name.contains(&self.wanted) {
            return Ok(());
        }
        let mut batch = self.gpu.batch();
        let ours = job(&mut batch).and_then(|y| batch.output(y))?;
        let theirs = self.gpu.zeros(DType::F16, ours.shape(), Layout::Dense)?;
        let bound = Vec::from_iter(bound.into_iter().chain([(3, Bound::Tensor(&theirs))]));
        let rival = Rival::new(self.engine, glsl, &bound, pushed, invocations);
        self.race(name, batch, rival, || Ok([ours.to_vec()?, theirs.to_vec()?]))
    }

    fn letterbox(&self, name: &str, size: [u32; 2], filter: Filter) -> Result<()> {
        let frame = self.halves(HDR, size, 4);
        let fitted =
            Letterbox::new(size.map(|side| side as usize), [640; 2]).size.map(|side| side as u32);
        let pushed = [&size[..], &fitted, &[(filter == Filter::Linear).into()]].concat();
        let job =
            |batch: &mut Batch| jobs::letterbox(batch, &frame.lend_directly(&self.gpu), filter);
        self.to_tensor(
            name,
            job,
            (include_str!("letterbox.comp"), vec![(0, Bound::Image(&frame))]),
            (&pushed, [320, 640, 1]),
        )
    }

    fn crops(&self) -> Result<()> {
        let (frame, mut rng) = (self.halves(HDR, FULL_HD, 4), fastrand::Rng::with_seed(1));
        let boxes = (0..16).flat_map(|_| {
            let [top, left, height, width] =
                [900.0, 1700.0, 100.0, 100.0].map(|most| most * rng.f32());
            [top, left, top + 40.0 + height, left + 40.0 + width]
        });
        let boxes = self.gpu.upload(&Vec::from_iter(boxes), [16, 4])?;
        let bound = vec![(0, Bound::Image(&frame)), (4, Bound::Tensor(&boxes))];
        let job = |batch: &mut Batch| jobs::crops(batch, &frame.lend_directly(&self.gpu), &boxes);
        self.to_tensor("crops", job, (include_str!("crops.comp"), bound), (&FULL_HD, [32, 64, 16]))
    }

    fn stack(&self) -> Result<()> {
        let depths = Vec::from_iter(noise(1920 * 1080).iter().map(|own| own.to_f32() * 0.999));
        let depth = self.image(vk::Format::D32_SFLOAT, FULL_HD, bytemuck::cast_slice(&depths));
        let images = [
            self.halves(HDR, FULL_HD, 4),
            depth,
            self.halves(vk::Format::R16G16_SFLOAT, FULL_HD, 2),
        ];
        let lent = images.each_ref().map(|image| image.lend_directly(&self.gpu));
        let (bound, pushed) = (
            images.iter().map(Bound::Image).enumerate().collect(),
            [FULL_HD, jobs::CONSTANTS.map(f32::to_bits)].concat(),
        );
        self.to_tensor(
            "stack",
            |batch| jobs::stack(batch, lent.each_ref()),
            (include_str!("stack.comp"), bound),
            (&pushed, [960, 1080, 1]),
        )
    }

    fn shuffle(&self) -> Result<()> {
        if !"shuffle".contains(&self.wanted) {
            return Ok(());
        }
        let (engine, general) = (self.engine, vk::ImageLayout::GENERAL);
        let x: Tensor = self.gpu.upload(&noise(12 * 540 * 960), [1, 12, 540, 960])?;
        let targets = [(); 2].map(|()| engine.image(HDR, FULL_HD));
        drop(engine.submit(|commands| {
            targets
                .iter()
                .for_each(|own| own.transition(commands, vk::ImageLayout::UNDEFINED, general))
        }));
        let mut batch = self.gpu.batch();
        jobs::shuffle(&mut batch, &x, &targets[0].lend_directly(&self.gpu))?;
        let bound = [(4, Bound::Tensor(&x)), (5, Bound::Image(&targets[1]))];
        let rival =
            Rival::new(engine, include_str!("shuffle.comp"), &bound, &[960, 540], [960, 540, 1]);
        let texels = |target: &Image| {
            let staged = engine.buffer(&vec![0; 1920 * 1080 * 8], ANY_USAGE);
            drop(engine.submit(|commands| {
                target.transition(commands, general, Image::RESTING);
                target.copy(commands, &staged, false)
            }));
            bytemuck::pod_collect_to_vec(&staged.bytes())
        };
        self.race("shuffle", batch, rival, || Ok(targets.each_ref().map(texels)))
    }
}

/// From 0.1 to 1.
fn noise(count: u32) -> Vec<f16> {
    let mut rng = fastrand::Rng::with_seed(count.into());
    (0..count).map(|_| f16::from_f32(0.1 + 0.9 * rng.f32())).collect()
}

fn main() -> Result<()> {
    let engine = Engine::without_validation();
    let wanted = std::env::args().skip(1).find(|own| !own.starts_with('-')).unwrap_or_default();
    let bench = Bench {
        engine: &engine,
        gpu: engine.guest_with_queue(ContextOptions::new().profile(Profile::Gpu)),
        wanted,
    };
    println!("{}", bench.gpu.device().name);
    bench.letterbox("letterbox_nearest", FULL_HD, Filter::Nearest)?;
    bench.letterbox("letterbox_linear", FULL_HD, Filter::Linear)?;
    // From 1080p every sample lies on a texel. From this size none does.
    bench.letterbox("letterbox_linear_900p", [1600, 900], Filter::Linear)?;
    bench.crops()?;
    bench.stack()?;
    bench.shuffle()
}
