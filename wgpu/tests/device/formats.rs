//! Each format reads as wgpu drew it.

use restride_wgpu::ImageOptions;
use restride_wgpu::restride::DType;
use restride_wgpu::wgpu::{self, TextureFormat::*, TextureUsages as Usages};

use crate::Outcome;
use crate::host::Host;

#[test]
fn each_format_reads_as_it_was_cleared() -> Outcome {
    let host = Host::lock();
    let colour = wgpu::Color { r: 0.25, g: 0.5, b: 0.75, a: 1.0 };
    let (floats, bytes) = ([0.25, 0.5, 0.75, 1.0], [64.0, 128.0, 191.0, 255.0]);
    let cases: [(&[_], &[f32]); 8] = [
        (&[R8Unorm], &bytes[..1]),
        (&[Rg8Unorm], &bytes[..2]),
        (&[Rgba8Unorm, Bgra8Unorm], &bytes),
        (&[Rgba8UnormSrgb, Bgra8UnormSrgb], &[137.0, 188.0, 225.0, 255.0]),
        (&[Rg16Float, Rg32Float], &floats[..2]),
        (&[Rg11b10Ufloat], &floats[..3]),
        (&[Rgb10a2Unorm, Rgba16Unorm, Rgba16Float, Rgba32Float], &floats),
        (
            &[
                R16Float,
                R32Float,
                Depth16Unorm,
                Depth24Plus,
                Depth24PlusStencil8,
                Depth32Float,
                Depth32FloatStencil8,
            ],
            &floats[..1],
        ),
    ];
    for (formats, expected) in cases {
        for &format in formats {
            let texture =
                host.texture(1, format, Usages::RENDER_ATTACHMENT | Usages::TEXTURE_BINDING);
            let mut batch = host.gpu.batch();
            let texel =
                batch.read_image(&host.gpu.texture(&texture)?, DType::F32, ImageOptions::new())?;
            let (texel, program) = (batch.download(texel)?, batch.prepare()?);
            // The second time, wgpu takes the texture back from the layout that we left.
            for _ in 0..2 {
                host.clear(&texture, colour, wgpu::StoreOp::Store);
                let read = program.run(&Default::default())?.wait()?.to_vec::<f32>(texel)?;
                let is_near = |(read, expected): (&f32, &f32)| (read / expected - 1.0).abs() < 0.01;
                assert_eq!(read.len(), expected.len(), "{format:?}");
                assert!(read.iter().zip(expected).all(is_near), "{format:?}: {read:?}");
            }
        }
    }
    Ok(())
}
