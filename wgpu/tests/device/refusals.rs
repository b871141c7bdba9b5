//! Bad input gives a typed error, where wgpu alone would panic or Vulkan be misused.

use restride_wgpu::restride::{self, DType};
use restride_wgpu::wgpu::{self, BufferUsages, TextureFormat::*, TextureUsages as Usages};
use restride_wgpu::{Arguments, Error, ImageOptions};

use crate::Outcome;
use crate::host::{Host, buffer, square};

#[cfg(feature = "noop")]
#[test]
fn another_back_end() {
    let (device, queue) = wgpu::Device::noop(&Default::default());
    let refused = restride_wgpu::Context::new(&device, &queue);
    assert!(matches!(refused, Err(Error::NotVulkan { backend: wgpu::Backend::Noop })));
}

#[test]
fn unsuitable_textures() -> Outcome {
    let host = Host::lock();
    let borrow = |descriptor| host.gpu.texture(&host.device.create_texture(&descriptor));
    let plain = square(4, Rgba8Unorm, Usages::TEXTURE_BINDING | Usages::RENDER_ATTACHMENT);
    let multisampled = borrow(wgpu::TextureDescriptor { sample_count: 4, ..plain });
    assert!(matches!(multisampled, Err(Error::UnsupportedTexture { samples: 4, .. })));
    let integers = borrow(square(4, R32Uint, Usages::TEXTURE_BINDING));
    assert!(matches!(integers, Err(Error::UnsupportedFormat { format: R32Uint })));
    let only_drawn = borrow(square(4, Depth32Float, Usages::RENDER_ATTACHMENT));
    assert!(matches!(only_drawn, Err(Error::MissingUsage { any_of: Usages::TEXTURE_BINDING })));

    let texture = host.device.create_texture(&plain);
    assert!(matches!(host.gpu.texture_at(&texture, 1, 0), Err(Error::NoSubresource { .. })));
    assert!(matches!(host.gpu.texture_at(&texture, 0, 1), Err(Error::NoSubresource { .. })));
    let mut batch = host.gpu.batch();
    let texels = batch.upload(&[0u8; 64], [4, 4, 4])?;
    let unwritable = batch.write_image(texels, &host.gpu.texture(&texture)?, ImageOptions::new());
    assert!(matches!(unwritable, Err(Error::Restride(restride::Error::Invalid { .. }))));
    texture.destroy();
    assert!(matches!(host.gpu.texture(&texture), Err(Error::Destroyed { .. })));
    Ok(())
}

#[test]
fn unsuitable_buffers() -> Outcome {
    let host = Host::lock();
    for unsuitable in [host.buffer(4), buffer(&host.device, 8, BufferUsages::UNIFORM)] {
        let refused = host.gpu.tensor(&unsuitable, DType::I32, [2]);
        assert!(matches!(refused, Err(Error::Restride(restride::Error::Invalid { .. }))));
    }
    Ok(())
}

#[test]
fn resources_of_another_device() -> Outcome {
    let host = Host::lock();
    let (other, _queue) = pollster::block_on(host.adapter.request_device(&Default::default()))?;
    let foreign = buffer(&other, 4, BufferUsages::STORAGE);
    assert!(matches!(host.gpu.tensor(&foreign, DType::I32, [1]), Err(Error::Wgpu(_))));
    for usage in [Usages::TEXTURE_BINDING, Usages::COPY_SRC, Usages::COPY_DST] {
        let foreign = other.create_texture(&square(4, Rgba8Unorm, usage));
        assert!(matches!(host.gpu.texture(&foreign), Err(Error::Wgpu(_))), "{usage:?}");
    }
    Ok(())
}

#[test]
fn a_mapped_buffer_until_it_is_unmapped() -> Outcome {
    let host = Host::lock();
    let (usage, mapped_at_creation) = (BufferUsages::STORAGE, true);
    let mapped = host.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4,
        usage,
        mapped_at_creation,
    });
    mapped.get_mapped_range_mut(..)?.copy_from_slice(&5i32.to_le_bytes());
    let mut batch = host.gpu.batch();
    let x = batch.read(&host.gpu.tensor(&mapped, DType::I32, [1])?)?;
    let (x, program) = (batch.download(x)?, batch.prepare()?);
    assert!(matches!(program.run(&Arguments::new()), Err(Error::Wgpu(_))));
    mapped.unmap();
    assert_eq!(program.run(&Arguments::new())?.wait()?.to_vec::<i32>(x)?, [5]);
    Ok(())
}

#[test]
fn a_substitute_that_wgpu_keeps_in_another_layout() -> Outcome {
    let host = Host::lock();
    let borrow = |usage| host.gpu.texture(&host.texture(4, Rgba8Unorm, usage));
    let (old, new) =
        (borrow(Usages::COPY_SRC)?, borrow(Usages::COPY_SRC | Usages::TEXTURE_BINDING)?);
    let mut batch = host.gpu.batch();
    let texels = batch.read_image(&old, DType::U8, ImageOptions::new())?;
    batch.download(texels)?;
    let refused = batch.prepare()?.run(&Arguments::new().texture(&old, &new));
    assert!(matches!(refused, Err(Error::OtherUsage { .. })));
    Ok(())
}

#[test]
fn a_batch_whose_inside_was_swapped() -> Outcome {
    let host = Host::lock();
    let tensor = host.gpu.tensor(&host.buffer(4), DType::I32, [1])?;
    let (mut first, mut second) = (host.gpu.batch(), host.gpu.batch());
    first.read(&tensor)?;
    std::mem::swap(&mut *first, &mut *second);
    assert!(matches!(first.read(&tensor), Err(Error::ReplacedBatch)));
    assert!(matches!(second.prepare(), Err(Error::ReplacedBatch)));
    Ok(())
}
