//! A host's images. Their texels lie row by row in the one address space, so races and traffic count as for buffers.

use std::ops::Range;

use restride::vk::{self, Handle};
use restride::{Context, HostImage};

use super::functions::DRIVER;
use super::memory::{Access, Agent, Memory, OFFSET_BITS};
use super::texels::Texel;

#[derive(Clone, Copy)]
pub struct ImageState {
    pub texel: Texel,
    pub size: [u32; 2],
    pub layout: vk::ImageLayout,
    pub usage: vk::ImageUsageFlags,
    start: u64,
}

impl ImageState {
    pub fn addresses(&self) -> Range<u64> {
        self.start..self.start + u64::from(self.size[0] * self.size[1]) * self.texel.bytes as u64
    }

    pub fn address(&self, [x, y]: [u32; 2]) -> u64 {
        assert!(
            x < self.size[0] && y < self.size[1],
            "a stray texel at {x}, {y} of {:?}",
            self.size
        );
        self.start + u64::from(y * self.size[0] + x) * self.texel.bytes as u64
    }
}

impl Memory {
    pub fn read_bytes(&mut self, bytes: Range<u64>, agent: Agent) -> Vec<u8> {
        bytes
            .map(|at| {
                self.touch(at..at + 1, Access::Read, agent, |old| old).to_le_bytes()
                    [at as usize % 4]
            })
            .collect()
    }

    pub fn write_bytes(&mut self, start: u64, bytes: &[u8], agent: Agent) {
        for (at, &byte) in (start..).zip(bytes) {
            self.touch(at..at + 1, Access::Write, agent, |old| {
                old & !(0xff << (at % 4 * 8)) | u32::from(byte) << (at % 4 * 8)
            });
        }
    }
}

/// It lives as long as its thread.
pub struct Image(u64);

impl Image {
    pub fn new(
        format: vk::Format,
        size: [u32; 2],
        texels: &[u8],
        layout: vk::ImageLayout,
        usage: vk::ImageUsageFlags,
    ) -> Self {
        DRIVER.with_borrow_mut(|driver| {
            let machine = &mut driver.machine;
            let handle =
                machine.memory.allocate(texels.len() as u64, vk::MemoryPropertyFlags::DEVICE_LOCAL);
            let state = ImageState {
                texel: Texel::of(format).unwrap(),
                size,
                layout,
                usage,
                start: handle << OFFSET_BITS,
            };
            machine.memory.as_host(|memory| memory.write_bytes(state.start, texels, 0));
            machine.images.insert(handle, state);
            Self(handle)
        })
    }

    pub fn state(&self) -> ImageState {
        DRIVER.with_borrow(|driver| driver.machine.images[&self.0])
    }

    /// With its usage stated.
    pub fn lend(&self, gpu: &Context) -> restride::Image {
        let ImageState { texel, size: [width, height], usage, .. } = self.state();
        // SAFETY: the image is as described, and is never destroyed.
        unsafe {
            gpu.borrow_image(
                HostImage::new(vk::Image::from_raw(self.0), texel.format, width, height)
                    .usage(usage),
            )
        }
        .unwrap()
    }

    /// All work on it must have been waited for.
    pub fn texels(&self) -> Vec<u8> {
        let addresses = self.state().addresses();
        DRIVER.with_borrow_mut(|driver| {
            driver.machine.memory.as_host(|memory| memory.read_bytes(addresses, 0))
        })
    }
}
