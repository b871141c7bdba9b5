//! The kernels that resize, and that read or write texels. They share one body, `glsl/common/sampled.glsl`, and differ
//! in whether each side is a buffer or an image.

mod blit_image;
mod general;
mod pixels;
mod resize;
mod sample_buffer;
mod sample_image;
mod store_image;
mod texels;

use super::convert::{Bound, Operand, is_aligned, write_numbers};
use super::interface::Traits;
use super::prelude::*;
use super::{Bindings, ImageBinding};
use crate::graph::ImageWay;
use crate::map::{Arithmetic, Formula, Sampler, TexelMemory, Texels};
use crate::plan::split::ConvertedMove;
use crate::types::{DType, Filter, ImageRectangle, TexelFormat};
pub use general::general_pipelines;
use glsl::pixel_stores::{EACH, TEXELS};
use glsl::sampled::{Constants, IN_ONE_ROW, RESULT_TYPE_SHIFT, ROUNDS_RESULT};
use glsl::taps::COMPUTES;
use glsl::traits::{IN_STEP, ONE_FOR_ALL_LANES};
use glsl::{Constant, coefficients, converted, pixel_stores, taps};
use pixels::Pixels;

const OPERAND_FORMS: &[MapForm] = &[
    Form::new(1, 0).times(1),
    Form::new(2, 0).times(1),
    Form::new(2, PADS).times(1),
    Form::new(4, 0).times(1),
    Form::new(4, PADS).times(1),
    Form::new(4, PADS | PAIRS | REPEATS).times(1),
    Form::new(4, PADS).with_lookup(1).times(1),
    Form::new(4, PADS).with_lookup(2).times(1),
    Form::new(4, PADS).times(2),
];
/// The first of those that takes borders and any of the usual ranks.
const ANY_SIZE: usize = 4;
const DESTINATION_FORMS: &[Form] = &[Form::new(1, 0), Form::new(2, 0), Form::new(4, PAIRS)];

/// With texels, `piece` has their channels in order as its destination, and this many for each.
pub fn dispatch(piece: ConvertedMove, to: Option<(&Texels, i64)>, target: &Target) -> Dispatch {
    let conversion = piece.conversion.clone();
    let bound = Bound::new(piece, target);
    let point = Sampler::at_points(bound.x.map.dtype);
    let sampler = conversion.sampler.as_ref().unwrap_or(&point);
    let in_form = |bound: &Bound, suits_any_size| {
        let pixels = match to {
            Some((_, channels)) => Pixels::of_texels(bound, channels),
            None => Pixels::of_tensor(bound, sampler),
        };
        Kernel { pixels, sampler, to: to.map(|own| own.0), suits_any_size }
            .dispatch(conversion.formula, target)
    };
    let mut specialised =
        [target.options.is_for_any_size, true].into_iter().map(|own| in_form(&bound, own));
    let usable = specialised.find(|own| target.may_use(&own.pipeline));
    usable.unwrap_or_else(|| in_form(&Bound { is_general: true, ..bound }, true))
}

struct Kernel<'a> {
    pixels: Pixels,
    sampler: &'a Sampler,
    to: Option<&'a Texels>,
    /// Whether it does without what only some sizes allow. It is still specialised to its types and formats.
    suits_any_size: bool,
}

impl Kernel<'_> {
    fn dispatch(&self, formula: Formula, target: &Target) -> Dispatch {
        let Formula::Elementwise { arithmetic, numbers, range } = formula else {
            unreachable!("fusion stores samples before any other conversion")
        };
        let Self { pixels: Pixels { bound, channels, strides, stores }, sampler, to, .. } = self;
        let (sampled, stored) = (sampler.image(), to.and_then(Texels::image));
        // A float that is stored next needs no rounding of its own.
        let is_stored_next = arithmetic == Arithmetic::Cast
            && bound.dtype == sampler.dtype
            && bound.dtype.is_float();

        let words = &mut Parameters::of([]);
        let destination_traits = bound.traits(bound.destination_traits, words);
        let sampling = bound.traits(self.sampling(is_stored_next), words);
        let written_traits = self.write_stores(stored, words);
        let destination_form = match bound.is_general {
            true => Form::GENERAL,
            false => {
                Form::choose(&DESTINATION_FORMS[self.suits_any_size.into()..], &bound.destination)
            }
        };
        bound.write_destination_as(destination_form, words);

        let mut strides = strides[1..].iter().copied();
        let mut operand = |own: Option<&Operand>, words: &mut Parameters| {
            self.write_operand(own.and_then(|own| Some((own, strides.next()?))), words)
        };
        let [(x_form, x_traits), (position_form, position_traits), (box_form, box_traits)] =
            [Some(&bound.x), bound.positions.as_ref(), bound.boxes.as_ref()].map(|own| {
                let traits = bound.traits(self.traits_of(own), words);
                (operand(own, words), traits)
            });
        let tensors = bound.coefficients.each_ref().map(Option::as_ref);
        let [scale_traits, shift_traits] =
            tensors.map(|own| bound.traits(self.traits_of(own), words));
        write_numbers(words, arithmetic, [numbers, range]);
        let [scale_form, shift_form] = tensors.map(|own| operand(own, words));
        sampler.resampling.iter().for_each(|own| resize::write(words, own));
        let taps = self.write_source(is_stored_next && sampler.resampling.is_none(), words);

        let quads = u32::from(!matches!(*stores, EACH | TEXELS));
        let storage_format = to.filter(|_| stored.is_some()).map(|own| own.conversion.format);
        let constants = Constants {
            converted: converted::Constants {
                destination_form,
                destination_traits,
                x_form,
                x_traits,
                quads,
                is_live: false,
            },
            coefficients: coefficients::Constants { arithmetic, scale_traits, shift_traits },
            taps,
            pixel_stores: store_constants(*channels, *stores, written_traits, storage_format),
            scale_form,
            shift_form,
            position_form,
            position_traits,
            box_form,
            box_traits,
            sampling,
        };

        let pipeline = pipeline(constants, sampled.is_some(), stored.is_some(), target);
        let images = [(sampled, ImageWay::Sample), (stored, ImageWay::Store)]
            .map(|(rectangle, way)| Some(ImageBinding::new(rectangle?.image, way)));
        let words = Parameters(std::mem::take(&mut words.0));
        Dispatch {
            images,
            ..target.dispatch(
                pipeline,
                self.bindings(target),
                words,
                (bound.destination.size() + 3) / 4,
            )
        }
    }

    fn bindings(&self, target: &Target) -> Bindings {
        let mut bindings = self.pixels.bound.bindings;
        if let Some(Texels { memory, .. }) = self.to {
            bindings[1] = match memory {
                TexelMemory::Buffer(view) => {
                    Some(target.bind(view.slot, view.stage.span(), 1).for_writing())
                }
                TexelMemory::Image(_) => None,
            };
        }
        bindings
    }

    fn sampling(&self, is_stored_next: bool) -> Traits {
        let (sampler, bound) = (self.sampler, &self.pixels.bound);
        let resize = sampler.resampling.as_ref().map(|own| &own.resize);
        let computes = sampler.texels.is_some()
            || [bound.x.map.dtype, sampler.dtype] != [sampler.held; 2]
            || resize.is_some_and(|own| own.filter != Filter::Nearest);
        let rounds = computes && resize.is_some() && sampler.dtype != DType::F32 && !is_stored_next;
        let is_in_one_row = bound.positions.as_ref().zip(resize).is_some_and(|(own, resize)| {
            let quads = own.map.starts_of(4, Stride::UNIT).filter(|_| self.has_runs());
            resize.axes[1].to % 4 == 0 && quads.is_some_and(|quads| is_aligned(quads.last(), 4))
        });
        Traits::NUMBER
            .with(resize::flags(resize, self.suits_any_size) | self.pixels.shared_texel(sampler))
            .with_each([
                (COMPUTES, computes),
                (IN_ONE_ROW, is_in_one_row),
                (ROUNDS_RESULT | i64::from(sampler.dtype.bits()) << RESULT_TYPE_SHIFT, rounds),
            ])
    }

    /// What `next_destination` reads. Returns the constant for the texels that are written.
    fn write_stores(&self, stored: Option<ImageRectangle>, words: &mut Parameters) -> Traits {
        let Some(Texels { conversion, .. }) = self.to else {
            words.push([self.pixels.strides[0]]);
            return Traits::NUMBER;
        };
        let traits =
            self.pixels.bound.traits(texels::written_traits(conversion, stored.is_some()), words);
        texels::write_adjustment(words, &conversion.adjustment);
        if let Some(ImageRectangle { corner, size, .. }) = stored {
            words.divisor(size[0].into());
            words.0.extend(corner);
        }
        traits
    }

    fn has_runs(&self) -> bool {
        self.pixels.are_neighbours() && !self.suits_any_size
    }

    /// How far apart the addresses of an invocation's four pixels are, if that is fixed.
    fn step_of(&self, map: &Map) -> Option<i64> {
        if matches!(&map.stages[..], [only] if only.is_plain() && only.span().len() == 1) {
            return Some(0);
        }
        let step = map.last().axes.last()?.stride.linear;
        (self.has_runs() && map.starts_of(4, Stride::of(step)).is_some()).then_some(step)
    }

    fn traits_of(&self, operand: Option<&Operand>) -> Traits {
        operand.map_or(Traits::NUMBER, |own| match self.step_of(&own.map) {
            Some(0) => own.traits.with(ONE_FOR_ALL_LANES),
            Some(_) => own.traits.with(IN_STEP),
            None => own.traits,
        })
    }

    fn form_of(&self, operand: Option<&Operand>) -> MapForm {
        match operand {
            _ if self.pixels.bound.is_general => MapForm::GENERAL,
            Some(own) if self.suits_any_size && self.step_of(&own.map).is_none() => {
                MapForm::choose(&OPERAND_FORMS[ANY_SIZE..], &own.map)
            }
            Some(own) => MapForm::choose(OPERAND_FORMS, &own.map),
            None => OPERAND_FORMS[0],
        }
    }

    /// What `next_operand` reads, for an operand and the stride of its channels.
    fn write_operand(&self, operand: Option<(&Operand, i64)>, words: &mut Parameters) -> MapForm {
        let form = self.form_of(operand.map(|own| own.0));
        if let Some((Operand { map, .. }, stride)) = operand {
            words.push([stride]);
            self.step_of(map)
                .into_iter()
                .filter(|&step| step != 0)
                .for_each(|step| words.push([step]));
            words.map(form, map);
        }
        form
    }

    /// What `next_source` reads.
    fn write_source(&self, is_stored_next: bool, words: &mut Parameters) -> taps::Constants {
        let (bound, image) = (&self.pixels.bound, self.sampler.image());
        let read = self.sampler.texels.as_ref().map(|own| &own.conversion);
        let traits = read.map_or(Traits::NUMBER, |own| {
            texels::read_traits(own, image.is_some(), is_stored_next)
        });
        let read_traits = bound.traits(traits, words);
        read.into_iter().for_each(|own| texels::write_adjustment(words, &own.adjustment));
        if let Some(image) = image {
            words.0.extend([image.column_bits()].into_iter().chain(image.corner));
        }
        let source = bound.source.as_ref();
        let source_traits = bound.traits(source.map_or(Traits::NUMBER, |own| own.traits), words);
        let source_form = self.form_of(source);
        source.into_iter().for_each(|own| words.map(source_form, &own.map));
        taps::Constants { read_traits, source_form, source_traits }
    }
}

fn store_constants(
    channels: i64,
    stores: i64,
    written_traits: Traits,
    image: Option<TexelFormat>,
) -> pixel_stores::Constants {
    let storage_format = image.and_then(TexelFormat::storage_format).unwrap_or(0);
    pixel_stores::Constants {
        channels: channels as u32,
        stores: stores as u32,
        written_traits,
        storage_format,
    }
}

fn pipeline(
    constants: Constants,
    samples_image: bool,
    stores_image: bool,
    target: &Target,
) -> PipelineKey {
    match (samples_image, stores_image) {
        (false, false) => sample_buffer::pipeline(constants, target),
        (true, false) => sample_image::pipeline(constants, target),
        (false, true) => store_image::pipeline(constants, target),
        (true, true) => blit_image::pipeline(constants, target),
    }
}
