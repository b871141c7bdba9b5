//! Reads a frame back, only to compare it with the CPU and to save a picture of it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use restride::f16;

use crate::renderer::Renderer;
use crate::{
    CELL, DEVIATION, GAP, GAP_VALUE, GRID, HEIGHT, MEAN, PATCH, Result, SHEET, TOP, WIDTH,
};

/// Counts what the validation layer reports through wgpu.
pub struct Validation {
    pub errors: AtomicUsize,
    pub is_on: AtomicBool,
}

pub static VALIDATION: Validation =
    Validation { errors: AtomicUsize::new(0), is_on: AtomicBool::new(true) };

impl log::Log for Validation {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let line = record.args().to_string();
        if line.contains("VK_LAYER_KHRONOS_validation") && line.contains("unable to find") {
            self.is_on.store(false, Ordering::Relaxed);
        }
        if record.level() == log::Level::Error {
            self.errors.fetch_add(1, Ordering::Relaxed);
            eprintln!("{line}");
        }
    }

    fn flush(&self) {}
}

/// Copies of the scene, the screen, the tensor and the patches.
pub struct Readback([wgpu::Buffer; 4]);

impl Readback {
    pub fn start(renderer: &Renderer, buffers: [&wgpu::Buffer; 2]) -> (Self, wgpu::CommandBuffer) {
        let mut encoder = renderer.device.create_command_encoder(&Default::default());
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let new = |size| {
            renderer.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let [scene, screen] = [&renderer.scene, &renderer.screen].map(|texture| {
            let pitch = pitch(texture.width() as usize) as u32;
            let buffer = new((pitch * texture.height()).into());
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
            encoder.copy_texture_to_buffer(
                texture.as_image_copy(),
                wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
                texture.size(),
            );
            buffer
        });
        let [tensor, patches] = buffers.map(|from| {
            let buffer = new(from.size());
            encoder.copy_buffer_to_buffer(from, 0, &buffer, 0, None);
            buffer
        });
        let copies = [scene, screen, tensor, patches];
        copies
            .iter()
            .for_each(|copy| encoder.map_buffer_on_submit(copy, wgpu::MapMode::Read, .., drop));
        (Self(copies), encoder.finish())
    }

    fn bytes(&self, at: usize) -> Result<Vec<u8>> {
        Ok(self.0[at].get_mapped_range(..)?.to_vec())
    }

    /// The frame must have finished.
    pub fn compare(&self) -> Result<()> {
        let (scene, screen) = (self.bytes(0)?, self.bytes(1)?);
        let [tensor, patches]: [Vec<f16>; 2] =
            [self.bytes(2)?, self.bytes(3)?].map(|bytes| bytemuck::pod_collect_to_vec(&bytes));
        for (channel, y, x) in
            (0..3 * SHEET * SHEET).map(|at| (at / SHEET / SHEET, at / SHEET % SHEET, at % SHEET))
        {
            let [mean, deviation] = [MEAN[channel], DEVIATION[channel]];
            let [row, column] =
                [y, x].map(|at| (at % CELL).checked_sub(GAP).filter(|&inside| inside < PATCH));
            let mut value = f16::from_f32(GAP_VALUE);
            if let Some((row, column)) = row.zip(column) {
                let [down, across] = [y / CELL * PATCH + row, x / CELL * PATCH + column];
                let texel = (TOP..TOP + HEIGHT)
                    .contains(&down)
                    .then(|| scene[(down - TOP) * pitch(WIDTH) + 4 * across + channel]);
                value =
                    f16::from_f32(texel.map_or(0.0, |texel| {
                        f32::from(texel) * deviation.recip() + -mean / deviation
                    }));
                let in_patches =
                    (((y / CELL * GRID + x / CELL) * 3 + channel) * PATCH + row) * PATCH + column;
                if [tensor[(channel * WIDTH + down) * WIDTH + across], patches[in_patches]]
                    != [value; 2]
                {
                    return Err(format!(
                        "the tensor or its patch is wrong at [{channel}, {down}, {across}]"
                    )
                    .into());
                }
            }
            if screen[y * pitch(SHEET) + 4 * x + channel]
                != (value.to_f32() * deviation + mean).round_ties_even() as u8
            {
                return Err(format!("the screen is wrong at {x}, {y}").into());
            }
        }
        Ok(())
    }

    /// The scene, and beside it the screen.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (scene, screen, width) = (self.bytes(0)?, self.bytes(1)?, WIDTH + 20 + SHEET);
        let mut picture = vec![0; 4 * width * SHEET];
        for (y, row) in picture.chunks_mut(4 * width).enumerate() {
            row[4 * (width - SHEET)..].copy_from_slice(&screen[y * pitch(SHEET)..][..4 * SHEET]);
            if let Some(y) = y.checked_sub((SHEET - HEIGHT) / 2).filter(|&y| y < HEIGHT) {
                row[..4 * WIDTH].copy_from_slice(&scene[y * pitch(WIDTH)..][..4 * WIDTH]);
            }
        }
        let mut encoder =
            png::Encoder::new(std::fs::File::create(path)?, width as u32, SHEET as u32);
        encoder.set_color(png::ColorType::Rgba);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&picture)?;
        Ok(writer.finish()?)
    }
}

fn pitch(width: usize) -> usize {
    (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize)
}
