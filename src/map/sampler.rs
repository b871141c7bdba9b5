//! Sources that are more than a tensor read at a point: texels, and anything read through a filter.
//!
//! A [`Sampler`] belongs to a [`Conversion`], whose `x` then gives the address that each result is sampled from.

use super::{Axis, Conversion, Formula, Map, Resize, Span, Stage, Stride, View};
use crate::types::{DType, Filter, ImageRectangle, Scalar, TexelConversion};

/// Where texels lie: in an image, or densely in what `B` names.
#[derive(Clone, Debug, PartialEq)]
pub enum TexelMemory<B> {
    Image(ImageRectangle),
    Buffer(B),
}

/// An address among texels counts four channels for each, whatever their format.
#[derive(Clone, Debug, PartialEq)]
pub struct Texels {
    pub conversion: TexelConversion,
    pub memory: TexelMemory<View>,
}

impl Texels {
    pub fn image(&self) -> Option<ImageRectangle> {
        match self.memory {
            TexelMemory::Image(rectangle) => Some(rectangle),
            TexelMemory::Buffer(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resampling {
    pub resize: Resize,
    /// What a step along each resized axis adds to an address.
    pub strides: [i64; 2],
    /// If the operand is not strided, its own map, which takes those addresses. Its fills are of the held type.
    pub source: Option<Map>,
}

impl Resampling {
    /// What the taps can add to an address, if that is the one of position 0.
    pub fn reach(&self) -> Span {
        let reach = |axis: usize| {
            let window = &self.resize.axes[axis].window;
            let stride = Stride::of(self.strides[axis]);
            Span::at(stride.at(window.start)).plus(stride.span(window.end - window.start))
        };
        reach(0).plus(reach(1))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sampler {
    pub texels: Option<Texels>,
    pub resampling: Option<Resampling>,
    /// For each result of a resize, its position along the resized axes, and any box. They are operands like `x`.
    pub maps: [Option<Map>; 2],
    /// The type of its results, and the type that a kernel holds them in: f32, unless it only copies bits.
    pub dtype: DType,
    pub held: DType,
}

impl Sampler {
    /// What a conversion with no sampler amounts to.
    pub fn at_points(dtype: DType) -> Self {
        Self { texels: None, resampling: None, maps: [None, None], dtype, held: dtype }
    }

    /// Reads texels at the addresses of `stage`.
    pub fn read(texels: Texels, stage: Stage) -> Map {
        let dtype = texels.conversion.dtype;
        let sampler = Self { texels: Some(texels), held: DType::F32, ..Self::at_points(dtype) };
        sampler.map(Map { stages: vec![stage], ..Map::empty(dtype) })
    }

    /// Resizes the `axes` of `x`, which has `shape`. `None` if `x` is converted in a way that must be stored first.
    pub fn resize(
        x: &Map,
        shape: &[usize],
        axes: [Option<usize>; 2],
        resize: &Resize,
        boxes: Option<&View>,
    ) -> Option<Map> {
        let (mut stored, texels) = x.as_stored()?;
        let copies_bits = resize.filter == Filter::Nearest
            && texels.is_none()
            && [stored.dtype, x.dtype] == [resize.dtype; 2];
        let held = if copies_bits { resize.dtype } else { DType::F32 };
        stored.convert_fills(x.dtype, held)?;

        let strided = stored.strided(shape, axes);
        let (slot, dtype) = (stored.slot.filter(|_| strided.is_some()), stored.dtype);
        let source = strided.is_none().then_some(stored);
        let mut first = strided.unwrap_or_else(|| Stage::dense(shape));
        let strides = axes.map(|axis| axis.map_or(0, |axis| first.axes[axis].stride.linear));
        for (axis, resized) in axes.iter().zip(&resize.axes) {
            let Some(axis) = *axis else { continue };
            first.offset += first.axes[axis].stride.span(first.axes[axis].extent).low;
            first.axes[axis] = Axis::new(resized.to, Stride::ZERO);
        }

        let still = first.extents().map(|extent| Axis::new(extent, Stride::ZERO));
        let still = Stage::plain(0, still.collect());
        let mut positions = still.clone();
        for (axis, stride) in axes.into_iter().zip([resize.axes[1].to, 1]) {
            axis.into_iter().for_each(|axis| positions.axes[axis].stride = Stride::of(stride));
        }
        let boxes = boxes.map(|view| {
            let (each, mut stage) =
                (view.stage.axes[0], Stage { offset: view.stage.offset, ..still });
            stage.axes.insert(0, each);
            for other in [&mut first, &mut positions] {
                other.axes.insert(0, Axis::new(each.extent, Stride::ZERO));
            }
            Map { stages: vec![stage], ..Map::read(view) }
        });

        let maps = [Some(Map { stages: vec![positions], ..Map::empty(DType::U8) }), boxes];
        let resampling = Some(Resampling { resize: resize.clone(), strides, source });
        let sampler = Self { texels, resampling, maps, dtype: resize.dtype, held };
        Some(sampler.map(Map { slot, stages: vec![first], ..Map::empty(dtype) }))
    }

    fn map(self, x: Map) -> Map {
        let dtype = self.dtype;
        Conversion { sampler: Some(self), ..Conversion::cast_of(x) }.results(dtype)
    }

    pub fn image(&self) -> Option<ImageRectangle> {
        self.texels.as_ref()?.image()
    }

    pub fn source(&self) -> Option<&Map> {
        self.resampling.as_ref()?.source.as_ref()
    }

    /// What any result may read any of, so that a dispatch binds it whole.
    pub fn whole_operands(&self) -> impl Iterator<Item = Map> {
        let texels = self.texels.as_ref().and_then(|own| match &own.memory {
            TexelMemory::Buffer(view) => Some(Map::read(view)),
            TexelMemory::Image(_) => None,
        });
        self.source().cloned().into_iter().chain(texels)
    }

    pub fn tap_count(&self) -> i64 {
        self.resampling.as_ref().map_or(1, |own| own.resize.tap_count())
    }
}

impl Conversion {
    /// `formula` applied to `x`, which is the result of a sampler that has had no more than a cast.
    pub(super) fn of_samples(formula: Formula, x: &Map) -> Option<Self> {
        let own = x.conversion.as_ref()?;
        let sampler = own.sampler.as_ref()?;
        // A cast from an integer wraps, and one from the f32 that holds it would saturate.
        let keeps_meaning = formula.is_in_f32() || x.dtype.is_float() || x.dtype == sampler.held;
        let suits = matches!(formula, Formula::Elementwise { .. })
            && own.formula == Formula::CAST
            && !own.fills_first
            && keeps_meaning
            && (x.dtype == sampler.dtype || sampler.held == DType::F32 && x.widens(sampler.dtype));
        let [Some(mut first), _, _, mut positions, boxes, ..] =
            suits.then(|| own.through(&x.stages))?
        else {
            return None;
        };
        let fills_first = first.can_fill() && !formula.keeps_fills_of(&first);
        for map in positions.iter_mut().chain([&mut first]) {
            map.convert_fills(x.dtype, sampler.held)?;
        }
        let sampler = Some(Sampler { maps: [positions, boxes], ..sampler.clone() });
        Some(Self { formula, fills_first, sampler, ..Self::cast_of(first) })
    }
}

impl Map {
    pub fn sampler(&self) -> Option<&Sampler> {
        self.conversion.as_ref()?.sampler.as_ref()
    }

    /// The same values from a map that ends in an elementwise conversion, unless it ends in another kind.
    pub fn as_converted(&self) -> Option<Self> {
        if let Some(own) = &self.conversion {
            return matches!(own.formula, Formula::Elementwise { .. }).then(|| self.clone());
        }
        Some(Conversion::cast_of(self.clone().without_cast()).results(self.dtype))
    }

    /// Whether its type holds every value of a narrower one.
    pub(super) fn widens(&self, narrow: DType) -> bool {
        matches!(self.dtype, DType::F32 | DType::F16 | DType::BF16)
            && narrow.size() < self.dtype.size()
    }

    /// The map of the addresses that it reads, and any texels that those are among. Its fills keep their type.
    fn as_stored(&self) -> Option<(Self, Option<Texels>)> {
        let Some(own) = &self.conversion else {
            let is_exact =
                self.cast_from.is_none_or(|from| from == self.dtype || self.widens(from));
            return is_exact.then(|| (self.clone().without_cast(), None));
        };
        let sampler = own.sampler.as_ref().filter(|own| own.resampling.is_none())?;
        let is_unchanged = own.formula == Formula::CAST
            && !own.fills_first
            && (self.dtype == sampler.dtype || self.widens(sampler.dtype));
        Some((is_unchanged.then(|| own.through(&self.stages))?[0].take()?, sampler.texels.clone()))
    }

    /// Its one stage with an axis for each of `shape`, if it has that and the `resized` ones have ordinary strides.
    fn strided(&self, shape: &[usize], resized: [Option<usize>; 2]) -> Option<Stage> {
        let has_pairs =
            |own: &Stage| resized.into_iter().flatten().any(|axis| own.axes[axis].has_pairs());
        self.plain_stage(shape).filter(|own| !has_pairs(own))
    }

    pub(super) fn convert_fills(&mut self, from: DType, to: DType) -> Option<()> {
        for stage in self.stages.iter_mut().filter(|stage| from != to && stage.fill != 0) {
            stage.fill = Scalar::from_pattern(stage.fill, from)?.pattern(to).ok()?;
        }
        Some(())
    }
}
