//! The ops that plan files lack, and that the library's list therefore leaves out.

use restride::vk::{ImageLayout, ImageUsageFlags as Usage};
use restride::{
    Bounds, Call, DType, Extent, Image, ImageOptions, KernelOptions, Layout, OperandOptions,
    Result, Srgb, Value,
};
use rspirv::binary::Assemble;
use rspirv::spirv;

use super::Maker;
use crate::strict_driver::{self, texels::COLOURS};

/// It takes `x` and its shape.
pub type Unlisted = fn(&mut Maker, Value, &[usize]) -> Result<Value>;

pub const UNLISTED: &[(&str, Unlisted)] = &[
    ("shorten", shorten),
    ("shorten", shorten),
    ("shorten", shorten),
    ("full", full),
    ("extents", extents),
    ("read_image", read_image),
    ("write_image", write_image),
    ("dispatch", dispatch),
];

const IMAGE_SIZE: [u32; 2] = [16, 5];

thread_local! {
    /// Each format, for shaders and for transfers.
    static IMAGES: Vec<strict_driver::Image> = {
        let usages = [Usage::SAMPLED | Usage::STORAGE, Usage::TRANSFER_SRC].map(|own| own | Usage::TRANSFER_DST);
        let image = |texel: strict_driver::texels::Texel, usage| {
            let texels = vec![0; texel.bytes * (IMAGE_SIZE[0] * IMAGE_SIZE[1]) as usize];
            strict_driver::Image::new(texel.format, IMAGE_SIZE, &texels, ImageLayout::GENERAL, usage)
        };
        COLOURS.into_iter().flat_map(|texel| usages.map(|usage| image(texel, usage))).collect()
    };
}

impl Maker<'_> {
    /// A number that is likely to be `usual` at the bounds. It may follow lengths of the host or the device.
    fn extent(&mut self, usual: usize) -> Result<Extent> {
        let bound = self.choices.number(usual as i64, usual) as usize;
        let length = match self.choices.below(6) {
            0 => return Ok(Extent::fixed(bound)),
            1 | 2 => {
                let (count, bounds) =
                    (1 + self.choices.below(2), [Bounds::Clamp, Bounds::Skip, Bounds::Error]);
                let (at, bounds) = (self.indices(&[count], usual)?, self.choices.pick(&bounds));
                self.batch.device_lengths(at, bound, bounds)?[count - 1]
            }
            _ => {
                self.lengths.push((self.batch.length(bound), bound));
                self.lengths[self.lengths.len() - 1].0
            }
        };
        if self.choices.one_in(6) {
            return Ok(Extent::from(length).times(-1).plus(bound as i64));
        }
        let [numerator, denominator, factor, offset, term] =
            [1, 1, 1, 0, 0].map(|number| self.choices.number(number, usual));
        let extent = length.scaled(numerator as u32, denominator as u32).times(factor).plus(offset);
        match self.choices.one_in(2) {
            true => Ok(extent),
            false => self.batch.sum_lengths([extent, term.into()]).map(Into::into),
        }
    }

    /// Only a guest can borrow an image. Any other context gets a placeholder, which may have any size.
    fn image(&mut self) -> Result<Image> {
        let at = self.choices.below(2 * COLOURS.len());
        if self.is_guest {
            return Ok(IMAGES.with(|images| images[at].lend(self.gpu)));
        }
        let [width, height] = IMAGE_SIZE.map(|side| self.choices.number(side.into(), 1) as u32);
        self.gpu.placeholder_image(COLOURS[at / 2].format, width, height)
    }

    fn image_options(&mut self, [width, height]: [usize; 2]) -> Result<ImageOptions> {
        let options = ImageOptions::new(ImageLayout::GENERAL, ImageLayout::GENERAL);
        let options = match self.choices.below(6) {
            0 => options.channels(self.choices.number(1, 4) as usize),
            1 => options.srgb(Srgb::Encode).scale([f32::INFINITY, f32::NAN, 0.0, -1.0]),
            2 => options.clamp(self.choices.pick(&[0.0, 2.0, f32::NAN]), 1.0),
            _ => options,
        };
        let [x, y, across, down] =
            [0, 0, width, height].map(|usual| self.choices.number(usual as i64, usual));
        Ok(match self.choices.one_in(2) {
            true => options.rectangle(x as u32, y as u32, across as u32, down as u32),
            false => options.rectangle_varying(x, y, self.extent(width)?, self.extent(height)?),
        })
    }
}

fn shorten(maker: &mut Maker, x: Value, shape: &[usize]) -> Result<Value> {
    let axis = maker.choices.below(shape.len().max(1));
    let extent = maker.extent(shape.get(axis).copied().unwrap_or(1))?;
    maker.batch.shorten(x, maker.choices.number(axis as i64, shape.len()), extent)
}

fn full(maker: &mut Maker, _: Value, shape: &[usize]) -> Result<Value> {
    let choices = &mut maker.choices;
    let (dtype, layout) =
        (choices.pick(DType::ALL), choices.pick(&[Layout::Dense, Layout::Packed]));
    maker.batch.full(
        dtype,
        choices.lengths(shape, |length| length as i64),
        layout,
        choices.number(1, 1),
    )
}

fn extents(maker: &mut Maker, _: Value, shape: &[usize]) -> Result<Value> {
    let all = shape.iter().map(|&length| maker.extent(length)).collect::<Result<Vec<_>>>()?;
    maker.batch.extents(all)
}

fn read_image(maker: &mut Maker, _: Value, _: &[usize]) -> Result<Value> {
    let (image, options) =
        (maker.image()?, maker.image_options(IMAGE_SIZE.map(|side| side as usize))?);
    let dtype = maker.choices.pick(&[DType::F32, DType::F16, DType::U8, DType::I64]);
    maker.batch.read_image(&image, dtype, options.channels_first(maker.choices.one_in(2)))
}

/// Writes the first few elements of `x`, as a row.
fn write_image(maker: &mut Maker, x: Value, _: &[usize]) -> Result<Value> {
    let row = maker.batch.cast(x, DType::F16).and_then(|y| maker.batch.reshape(y, &[1, -1, 1]))?;
    let width = maker.batch.shape(row)?[1].min(IMAGE_SIZE[0] as usize);
    let row = maker.batch.slice(row, &[], &[1, width as i64])?;
    let (image, options) = (maker.image()?, maker.image_options([width, 1])?);
    maker.batch.write_image(row, &image, options).map(|()| x)
}

fn dispatch(maker: &mut Maker, x: Value, shape: &[usize]) -> Result<Value> {
    // SAFETY: the shader is valid, and uses no resource.
    let kernel = unsafe { maker.gpu.kernel(&KernelOptions::new(&idle_shader(), 2)) }?;
    let result =
        shape.iter().take(2).map(|&length| maker.extent(length)).collect::<Result<Vec<_>>>()?;
    let [read, written] = [(); 2].map(|()| OperandOptions::new().strided(maker.choices.one_in(2)));
    let mut call = Call::new(&kernel).read_with(x, read).result_with(DType::I32, result, written);
    if maker.choices.one_in(2) {
        call = call.workgroups(maker.extent(3)?, maker.choices.number(1, 1), 1);
    }
    if maker.choices.one_in(3) {
        call = call.push_extent(maker.extent(3)?);
    }
    // SAFETY: it does nothing.
    Ok(unsafe { maker.batch.dispatch(call) }?[0])
}

/// A compute shader that returns at once.
fn idle_shader() -> Vec<u32> {
    let mut module = rspirv::dr::Builder::new();
    module.set_version(1, 3);
    module.capability(spirv::Capability::Shader);
    module.memory_model(spirv::AddressingModel::Logical, spirv::MemoryModel::GLSL450);
    let (void, word) = (module.type_void(), module.type_int(32, 0));
    let (signature, vector) = (module.type_function(void, []), module.type_vector(word, 3));
    let one = module.constant_bit32(word, 1);
    let size = module.constant_composite(vector, [one; 3]);
    module.decorate(size, spirv::Decoration::BuiltIn, [spirv::BuiltIn::WorkgroupSize.into()]);
    let main = module.begin_function(void, None, spirv::FunctionControl::NONE, signature).unwrap();
    module.begin_block(None).unwrap();
    module.ret().and_then(|()| module.end_function()).unwrap();
    module.entry_point(spirv::ExecutionModel::GLCompute, main, "main", []);
    module.module().assemble()
}
