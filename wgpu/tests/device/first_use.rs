//! wgpu must neither zero what we wrote, nor lose what it wrote itself.

use restride_wgpu::restride::{DType, Layout};
use restride_wgpu::wgpu::{self, TextureFormat::Rgba8Unorm, TextureUsages as Usages};
use restride_wgpu::{Arguments, ImageOptions, Program, Texture};

use crate::Outcome;
use crate::host::{Host, MAX_BINDING_BYTES, square};

const TEXEL: [u8; 4] = [10, 20, 30, 40];

fn writing_first_texel(host: &Host, texture: &Texture) -> Outcome<Program> {
    let mut batch = host.gpu.batch();
    let texel = batch.upload(&TEXEL, [1, 1, 4])?;
    batch.write_image(texel, texture, ImageOptions::new().rectangle(0, 0, 1, 1))?;
    Ok(batch.prepare()?)
}

#[test]
fn a_buffer_keeps_our_write_even_beyond_one_binding() -> Outcome {
    let host = Host::lock();
    let count = (MAX_BINDING_BYTES * 5 / 2 / 4) as usize;
    let buffer = host.buffer(8 + 4 * count as u64);
    let tensor = host.gpu.tensor_at(&buffer, 8, DType::I32, [count], Layout::Dense)?;
    let mut batch = host.gpu.batch();
    let sevens = batch.upload(&vec![7; count], [count])?;
    batch.write(sevens, &tensor)?;
    host.run(batch)?;
    assert!(host.read_buffer::<i32>(&buffer)? == [vec![0; 2], vec![7; count]].concat());
    Ok(())
}

#[test]
fn a_texture_keeps_our_write_with_any_usage() -> Outcome {
    let host = Host::lock();
    for usage in [
        Usages::COPY_DST,
        Usages::STORAGE_BINDING,
        Usages::COPY_DST | Usages::TEXTURE_BINDING,
        Usages::STORAGE_BINDING | Usages::TEXTURE_BINDING,
    ] {
        let texture = host.texture(4, Rgba8Unorm, usage | Usages::COPY_SRC);
        writing_first_texel(&host, &host.gpu.texture(&texture)?)?.run(&Arguments::new())?;
        assert_eq!(host.read_texel(texture.as_image_copy())?, TEXEL, "{usage:?}");
    }
    Ok(())
}

/// The usage of a window's surface. Nothing can read it back, so only validation judges this.
#[test]
fn an_attachment_that_cannot_be_read_can_be_written() -> Outcome {
    let host = Host::lock();
    let texture = host.texture(4, Rgba8Unorm, Usages::COPY_DST | Usages::RENDER_ATTACHMENT);
    writing_first_texel(&host, &host.gpu.texture(&texture)?)?.run(&Arguments::new())?.wait()?;
    host.clear(&texture, wgpu::Color::RED, wgpu::StoreOp::Store);
    Ok(())
}

#[test]
fn a_level_and_layer_keeps_our_write() -> Outcome {
    let host = Host::lock();
    for usage in [Usages::COPY_DST, Usages::STORAGE_BINDING | Usages::TEXTURE_BINDING] {
        let mut descriptor = square(8, Rgba8Unorm, usage | Usages::COPY_SRC);
        (descriptor.mip_level_count, descriptor.size.depth_or_array_layers) = (3, 2);
        let texture = host.device.create_texture(&descriptor);
        writing_first_texel(&host, &host.gpu.texture_at(&texture, 2, 1)?)?.run(&Arguments::new())?;
        let mut at = texture.as_image_copy();
        assert_eq!(host.read_texel(at)?, [0; 4]);
        (at.mip_level, at.origin.z) = (2, 1);
        assert_eq!(host.read_texel(at)?, TEXEL);
    }
    Ok(())
}

#[test]
fn a_write_keeps_the_rest_and_outlasts_a_discard() -> Outcome {
    let host = Host::lock();
    let usage =
        Usages::COPY_SRC | Usages::COPY_DST | Usages::RENDER_ATTACHMENT | Usages::TEXTURE_BINDING;
    let texture = host.texture(4, Rgba8Unorm, usage);
    let program = writing_first_texel(&host, &host.gpu.texture(&texture)?)?;
    let mut neighbour = texture.as_image_copy();
    neighbour.origin.x = 1;
    for (store, rest) in
        [(wgpu::StoreOp::Store, [255, 0, 0, 255]), (wgpu::StoreOp::Discard, [0; 4])]
    {
        host.clear(&texture, wgpu::Color::RED, store);
        program.run(&Arguments::new())?;
        assert_eq!(host.read_texel(texture.as_image_copy())?, TEXEL, "{store:?}");
        assert_eq!(host.read_texel(neighbour)?, rest, "{store:?}");
    }
    Ok(())
}
