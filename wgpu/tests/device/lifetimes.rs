//! Resources live as long as work uses them, and no longer.

use restride_wgpu::restride::DType;
use restride_wgpu::wgpu::{self, TextureFormat::Rgba8Unorm, TextureUsages as Usages};
use restride_wgpu::{Arguments, Context, Error, ImageOptions};

use crate::Outcome;
use crate::host::Host;

const DRAWN: Usages = Usages::RENDER_ATTACHMENT.union(Usages::TEXTURE_BINDING);

#[test]
fn everything_may_be_dropped_or_destroyed_during_a_run() -> Outcome {
    let host = Host::lock();
    let (buffer, texture) = (host.buffer(512 * 512 * 4), host.texture(512, Rgba8Unorm, DRAWN));
    host.clear(&texture, wgpu::Color::RED, wgpu::StoreOp::Store);
    {
        let gpu = Context::new(&host.device, &host.queue)?;
        let mut batch = gpu.batch();
        let texels = batch.read_image(&gpu.texture(&texture)?, DType::U8, ImageOptions::new())?;
        batch.write(texels, &gpu.tensor(&buffer, DType::U8, [512, 512, 4])?)?;
        host.run(batch)?;
        texture.destroy();
    }
    assert!(host.read_buffer::<[u8; 4]>(&buffer)?.iter().all(|&texel| texel == [255, 0, 0, 255]));
    Ok(())
}

#[test]
fn a_tensor_of_restride_may_outlive_the_device() -> Outcome {
    let host = Host::lock();
    let (device, queue) = pollster::block_on(host.adapter.request_device(&Default::default()))?;
    let gpu = Context::new(&device, &queue)?;
    let tensor = gpu.restride().allocate(DType::U8, [4], Default::default())?;
    drop((gpu, queue, device));
    drop(tensor);
    Ok(())
}

#[test]
fn a_destroyed_buffer_is_refused_unless_the_run_replaces_it() -> Outcome {
    let host = Host::lock();
    let first = host.buffer(8);
    let old = host.gpu.tensor(&first, DType::I32, [2])?;
    let mut batch = host.gpu.batch();
    let data = batch.upload(&[1, 2], [2])?;
    batch.write(data, &old)?;
    let program = batch.prepare()?;
    first.destroy();

    let second = host.buffer(8);
    let new = host.gpu.tensor(&second, DType::I32, [2])?;
    assert!(matches!(program.run(&Arguments::new()), Err(Error::Destroyed { what: "buffer" })));
    program.run(&Arguments::new().tensor(&old, &new))?;
    assert_eq!(host.read_buffer::<i32>(&second)?, [1, 2]);
    Ok(())
}

#[test]
fn resizes_leave_no_texture_behind() -> Outcome {
    let host = Host::lock();
    let first = host.gpu.texture(&host.texture(8, Rgba8Unorm, DRAWN))?;
    let mut batch = host.gpu.batch();
    let side = batch.length(64);
    let options = ImageOptions::new().rectangle_varying(0, 0, side, side);
    let texels = batch.read_image(&first, DType::U8, options)?;
    let (texels, program) = (batch.download(texels)?, batch.prepare()?);
    first.wgpu().destroy();
    // Neither may touch the destroyed image, as validation would show.
    program.reserve_runs(2)?;
    program.warm(&Arguments::new().length(side, 8))?;
    let stale = program.run(&Arguments::new().length(side, 8));
    assert!(matches!(stale, Err(Error::Destroyed { what: "texture" })));

    let mut allocations = Vec::new();
    for size in 9..=64 {
        let resized = host.gpu.texture(&host.texture(size as u32, Rgba8Unorm, DRAWN))?;
        host.clear(resized.wgpu(), wgpu::Color::BLUE, wgpu::StoreOp::Store);
        let run = program.run(&Arguments::new().length(side, size).texture(&first, &resized))?;
        drop(resized);
        assert_eq!(run.wait()?.to_vec::<u8>(texels)?, [0, 0, 255, 255].repeat(size * size));
        let report = host.device.generate_allocator_report().ok_or("no report of allocations")?;
        allocations.push(report.allocations.len());
    }
    assert!(allocations.iter().all(|&count| count == allocations[0]), "{allocations:?}");
    Ok(())
}
