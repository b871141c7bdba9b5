//! A headless Bevy app whose camera feeds a vision model's input, and draws that input over its own picture.
//!
//! `vision.rs` is the part to copy. The argument is where to save the last frame.
#![forbid(unsafe_code)]

mod check;
mod scene;
mod vision;

use std::fs::File;
use std::path::{Path, PathBuf};

use bevy::prelude::*;
use bevy::render::gpu_readback::{Readback, ReadbackComplete};
use bevy::render::render_resource::TextureUsages;
use bevy::render::renderer::RenderDevice;
use bevy::render::settings::{Backends, WgpuSettings};
use bevy::render::{RenderApp, RenderPlugin};
use bevy::window::ExitCondition;
use restride_wgpu::wgpu::{InstanceFlags, PollType, TextureFormat};

use vision::{Vision, VisionPlugin};

const WIDTH: u32 = 1024;
const HEIGHT: u32 = 576;
/// Bevy takes a few frames to load its shaders and meshes, and to read a picture back.
const FRAMES: usize = 5;

/// The camera's picture, as sRGB bytes with alpha.
#[derive(Resource)]
struct Picture(Vec<u8>);

fn headless_app() -> App {
    // With wgpu's `DEBUG` flag, its SPIR-V names WGSL, which older validation layers refuse.
    let instance_flags = InstanceFlags::VALIDATION;
    let vulkan = WgpuSettings { backends: Some(Backends::VULKAN), instance_flags, ..default() };
    let render = RenderPlugin {
        render_creation: vulkan.into(),
        synchronous_pipeline_compilation: true,
        ..default()
    };
    let window =
        WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() };
    let mut app = App::new();
    app.add_plugins((DefaultPlugins.set(render).set(window), VisionPlugin));
    app.finish();
    app.cleanup();
    app
}

fn play_frame(app: &mut App) -> Result {
    app.update();
    app.world().resource::<RenderDevice>().poll(PollType::wait_indefinitely())?;
    Ok(())
}

fn save(picture: &[u8], path: &Path) -> Result {
    let mut encoder = png::Encoder::new(File::create(path)?, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::High);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(picture)?;
    Ok(writer.finish()?)
}

fn main() -> Result {
    let mut app = headless_app();
    let mut target = Image::new_target_texture(WIDTH, HEIGHT, TextureFormat::Rgba8UnormSrgb, None);
    target.texture_descriptor.usage |= TextureUsages::COPY_SRC;
    let target = app.world_mut().resource_mut::<Assets<Image>>().add(target);
    let camera = scene::spawn(app.world_mut(), target.clone());
    (0..FRAMES).try_for_each(|_| play_frame(&mut app))?;

    // The camera jumps, so that a tensor that lagged by a frame would fail the check.
    app.world_mut().entity_mut(camera).insert(scene::pose(6.0));
    play_frame(&mut app)?;
    let vision = app.sub_app(RenderApp).world().get_resource::<Vision>();
    let input = vision.ok_or("the camera never ran")?.download_input()?;

    let keep = |read: On<ReadbackComplete>, mut commands: Commands| {
        commands.insert_resource(Picture(read.data.clone()));
    };
    app.world_mut().spawn(Readback::texture(target)).observe(keep);
    (0..FRAMES).try_for_each(|_| play_frame(&mut app))?;
    let Picture(picture) = app.world().get_resource().ok_or("Bevy read no picture back")?;
    save(picture, &std::env::args_os().nth(1).map_or("bevy.png".into(), PathBuf::from))?;
    check::compare_with_scene(&input, app.world(), camera)?;
    check::compare_with_insets(&input, picture)?;
    println!("the tensor matches the scene, and the picture matches the tensor");
    Ok(())
}
