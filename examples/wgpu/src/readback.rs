//! Copies a frame to the CPU with plain wgpu, only to check it and to save a picture.

use restride_wgpu::wgpu;

use crate::Result;
use crate::renderer::Renderer;

/// What one frame left on the device.
pub struct Readback {
    pub width: usize,
    pub height: usize,
    pub colour: Rows,
    pub depth: Rows,
    pub input: Rows,
    pub screen: Rows,
}

/// A copy whose rows are padded, as wgpu demands.
pub struct Rows {
    buffer: wgpu::Buffer,
    row_bytes: usize,
}

impl Readback {
    pub fn start(renderer: &Renderer) -> Self {
        let mut encoder = renderer.device.create_command_encoder(&Default::default());
        let input = Rows::new(&renderer.device, renderer.input.size() as usize, 1);
        encoder.copy_buffer_to_buffer(&renderer.input, 0, &input.buffer, 0, None);
        let [colour, depth, screen] =
            [(&renderer.colour, 8), (&renderer.depth, 4), (&renderer.screen, 4)].map(
                |(texture, texel_bytes)| {
                    let row_bytes = texel_bytes * texture.width() as usize;
                    let rows = Rows::new(&renderer.device, row_bytes, texture.height() as usize);
                    let bytes_per_row = Some(pitch(row_bytes) as u32);
                    let layout =
                        wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() };
                    let to = wgpu::TexelCopyBufferInfo { buffer: &rows.buffer, layout };
                    encoder.copy_texture_to_buffer(texture.as_image_copy(), to, texture.size());
                    rows
                },
            );
        for rows in [&colour, &depth, &input, &screen] {
            encoder.map_buffer_on_submit(&rows.buffer, wgpu::MapMode::Read, .., drop);
        }
        renderer.queue.submit([encoder.finish()]);
        let (width, height) = (renderer.colour.width() as usize, renderer.colour.height() as usize);
        Self { width, height, colour, depth, input, screen }
    }
}

impl Rows {
    fn new(device: &wgpu::Device, row_bytes: usize, count: usize) -> Self {
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: (pitch(row_bytes) * count) as u64,
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        Self { buffer, row_bytes }
    }

    /// The values without the padding. The frame must have finished.
    pub fn to_vec<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        let padded = self.buffer.get_mapped_range(..)?;
        let rows: Vec<_> =
            padded.chunks(pitch(self.row_bytes)).map(|row| &row[..self.row_bytes]).collect();
        Ok(bytemuck::pod_collect_to_vec(&rows.concat()))
    }
}

fn pitch(row_bytes: usize) -> usize {
    row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize)
}
