//! A renderer on wgpu whose every frame becomes a vision model's input, on wgpu's own device.
//!
//! An HDR target and its depth turn into a letterboxed f16 tensor, and that into a texture that wgpu draws. The window
//! changes size midway, and the same program goes on. The argument is where to save a picture.
#![forbid(unsafe_code)]

mod check;
mod readback;
mod renderer;
mod validation;
mod vision;

use std::fs::File;
use std::path::{Path, PathBuf};

use restride_wgpu::{Context, wgpu};

use readback::Readback;
use renderer::Renderer;
use vision::{PREVIEW, Vision};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The window's width and height, before and after it is resized.
const SIZES: [[u32; 2]; 2] = [[1920, 1080], [1001, 1300]];
const FRAMES_OF_EACH_SIZE: u32 = 3;

/// Submits every frame without waiting for any, and gives what each left on the device.
fn play(renderer: &mut Renderer) -> Result<Vec<Readback>> {
    let gpu = Context::new(&renderer.device, &renderer.queue)?;
    let mut vision = Vision::new(&gpu, renderer)?;
    let compiled = gpu.restride().pipeline_count();
    println!("device: {}\n{:?}", gpu.restride().device().name, vision.stats()?);

    let mut frames = Vec::new();
    for frame in 0..2 * FRAMES_OF_EACH_SIZE {
        if frame == FRAMES_OF_EACH_SIZE {
            renderer.resize(SIZES[1]);
            vision.use_targets(&gpu, renderer)?;
        }
        vision.make_input(renderer.draw_scene(frame))?;
        // A model would run here.
        vision.make_preview(renderer.show_preview())?;
        frames.push(Readback::start(renderer));
    }
    renderer.device.poll(wgpu::PollType::wait_indefinitely())?;
    if gpu.restride().pipeline_count() != compiled {
        return Err("a frame compiled a pipeline".into());
    }
    Ok(frames)
}

/// Saves the screens of some frames, side by side.
fn save(frames: &[&Readback], path: &Path) -> Result<()> {
    let screens =
        frames.iter().map(|frame| frame.screen.to_vec()).collect::<Result<Vec<Vec<u8>>>>()?;
    let row_bytes = 4 * 2 * PREVIEW;
    let row = |y| screens.iter().flat_map(move |screen| &screen[y * row_bytes..][..row_bytes]);
    let width = 2 * PREVIEW * frames.len();
    let mut encoder = png::Encoder::new(File::create(path)?, width as u32, PREVIEW as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&(0..PREVIEW).flat_map(row).copied().collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}

fn main() -> Result<()> {
    validation::listen()?;
    let frames = play(&mut Renderer::new(SIZES[0])?)?;
    for (number, frame) in frames.iter().enumerate() {
        check::compare(frame).map_err(|error| format!("frame {number}: {error}"))?;
    }
    let path = std::env::args_os().nth(1).map_or("letterbox.png".into(), PathBuf::from);
    save(&[&frames[0], &frames[frames.len() - 1]], &path)?;
    validation::verdict()?;
    println!("all {} frames match the CPU, and validation is clean", frames.len());
    Ok(())
}
