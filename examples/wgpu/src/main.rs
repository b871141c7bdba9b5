//! A renderer on wgpu whose every frame becomes a vision model's input, on wgpu's own device.
//!
//! The colour target turns into a letterboxed, normalised NCHW f16 tensor, that into patches, and those
//! into a texture that wgpu draws. The argument is where to save a picture of the last frame.

mod bridge;
mod check;
mod renderer;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use restride::vk::ImageLayout;
use restride::{Context, DType, Image, ImageOptions, Program, Submission, Tensor};

use check::{Readback, VALIDATION};
use renderer::Renderer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FRAMES: u64 = 300;
const IN_FLIGHT: usize = 3;

/// The scene, and its first row in the square that the model takes.
const WIDTH: usize = 320;
const HEIGHT: usize = 180;
const TOP: usize = (WIDTH - HEIGHT) / 2;
/// ImageNet's statistics, for texels from 0 to 255.
const MEAN: [f32; 4] = [123.675, 116.28, 103.53, 0.0];
const DEVIATION: [f32; 4] = [58.395, 57.12, 57.375, 1.0];

const PATCH: usize = 32;
const GRID: usize = WIDTH / PATCH;
/// On the sheet, each patch has a white border.
const GAP: usize = 2;
const GAP_VALUE: f32 = 3.0;
const CELL: usize = PATCH + 2 * GAP;
const SHEET: usize = GRID * CELL;

fn prepare(
    gpu: &Context,
    [scene, sheet]: &[Image; 2],
    [input, patches]: &[Tensor; 2],
) -> restride::Result<Program> {
    let [top, grid, patch, gap, side] = [TOP, GRID, PATCH, GAP, SHEET].map(|it| it as i64);
    let staying_in = |layout| ImageOptions::new(layout, layout).channels(3).channels_first(true);
    let normalising = staying_in(ImageLayout::TRANSFER_SRC_OPTIMAL)
        .scale(DEVIATION.map(f32::recip))
        .bias(std::array::from_fn(|channel| -MEAN[channel] / DEVIATION[channel]));

    let mut batch = gpu.batch();
    let y = batch.read_image(scene, DType::F16, normalising)?;
    let y = batch.pad(y, &[(0, 0), (top, top), (0, 0)], 0)?;
    let y = batch.reshape(y, &[1, 3, grid * patch, grid * patch])?;
    batch.write(y, input)?;

    let y = batch.reshape(y, &[3, grid, patch, grid, patch])?;
    let y = batch.transpose(y, &[1, 3, 0, 2, 4])?;
    let y = batch.reshape(y, &[-1, 3, patch, patch])?;
    batch.write(y, patches)?;

    let y = batch.pad(y, &[(0, 0), (0, 0), (gap, gap), (gap, gap)], GAP_VALUE)?;
    let y = batch.reshape(y, &[grid, grid, 3, patch + 2 * gap, -1])?;
    let y = batch.transpose(y, &[2, 0, 3, 1, 4])?;
    let y = batch.reshape(y, &[3, side, side])?;
    batch.write_image(
        y,
        sheet,
        staying_in(ImageLayout::TRANSFER_DST_OPTIMAL).scale(DEVIATION).bias(MEAN),
    )?;
    batch.prepare()
}

fn play(renderer: &Renderer, picture: PathBuf) -> Result<()> {
    let buffers = [(); 2].map(|()| renderer.storage(3 * WIDTH * WIDTH * 2));
    // SAFETY: the renderer and the buffers outlive the context, and every frame is waited for.
    let (gpu, images, tensors) = unsafe {
        let gpu = bridge::adopt(&renderer.device)?;
        let images = [bridge::image(&gpu, &renderer.scene)?, bridge::image(&gpu, &renderer.sheet)?];
        let input = bridge::tensor(&gpu, &buffers[0], DType::F16, &[1, 3, WIDTH, WIDTH])?;
        let patches =
            bridge::tensor(&gpu, &buffers[1], DType::F16, &[GRID * GRID, 3, PATCH, PATCH])?;
        (gpu, images, [input, patches])
    };
    let program = prepare(&gpu, &images, &tensors)?;
    program.reserve_runs(IN_FLIGHT)?;
    println!("device: {}", gpu.device().name);

    let mut wrong = None;
    let mut finish =
        |(frame, submitted, run, readback): (u64, _, Submission, Readback)| -> Result<()> {
            renderer
                .device
                .poll(wgpu::PollType::Wait { submission_index: submitted, timeout: None })?;
            // SAFETY: wgpu has seen the frame finish.
            unsafe { gpu.finish_frame(frame) };
            run.wait()?;
            wrong = wrong
                .take()
                .or(readback.compare().err().map(|error| format!("frame {frame}: {error}")));
            if frame + 1 == FRAMES { readback.save(&picture) } else { Ok(()) }
        };
    let mut in_flight = VecDeque::new();
    for frame in 0..FRAMES {
        in_flight
            .drain(..(in_flight.len() + 1).saturating_sub(IN_FLIGHT))
            .try_for_each(&mut finish)?;
        // SAFETY: the context is this device's, and outlives the frame.
        let (moves, run) = unsafe { bridge::record(&renderer.device, &program, frame) }?;
        let (readback, copies) = Readback::start(renderer, buffers.each_ref());
        let submitted = renderer.queue.submit([
            renderer.draw_scene(frame as u32),
            moves,
            renderer.show_sheet(),
            copies,
        ]);
        in_flight.push_back((frame, submitted, run, readback));
    }
    in_flight.into_iter().try_for_each(finish)?;
    wrong.map_or(Ok(()), |wrong| Err(wrong.into()))
}

fn main() -> Result<()> {
    log::set_logger(&VALIDATION).map_err(|error| error.to_string())?;
    log::set_max_level(log::LevelFilter::Debug);
    play(
        &Renderer::new()?,
        std::env::args_os().nth(1).map_or("patches.png".into(), PathBuf::from),
    )?;
    match (VALIDATION.is_on.load(Ordering::Relaxed), VALIDATION.errors.load(Ordering::Relaxed)) {
        (true, 0) => println!("all {FRAMES} frames match the CPU, and validation is clean"),
        (true, errors) => return Err(format!("validation reported {errors} errors").into()),
        (false, _) => {
            return Err("the frames match the CPU, but the validation layer is missing".into());
        }
    }
    Ok(())
}
