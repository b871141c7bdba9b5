use super::prelude::*;
use super::resampling::{Passes, Resizing};
use crate::map::{self, ResizedAxis};
use crate::types::{Align, Filter};

/// How [`Batch::resize`] and [`Batch::letterbox`] sample. By default they are linear between centres, and keep the type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ResizeOptions {
    filter: Filter,
    align: Align,
    antialias: bool,
    dtype: Option<DType>,
}

impl ResizeOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How the positions around a sample are weighed.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Where the samples lie. [`Filter::Area`] and antialiasing need [`Align::Centers`].
    pub fn align(self, align: Align) -> Self {
        Self { align, ..self }
    }

    /// Whether a linear or cubic filter widens as an axis shrinks, so that every position counts, as in Pillow.
    pub fn antialias(self, antialias: bool) -> Self {
        Self { antialias, ..self }
    }

    /// The result's type: u8, f16, bf16 or f32.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    pub(super) fn for_operand(self, x: &Spec) -> map::Resize {
        let (Self { filter, align, antialias, dtype }, axes) = (self, [ResizedAxis::SINGLE; 2]);
        map::Resize {
            filter,
            align,
            antialias,
            axes,
            outside: None,
            dtype: dtype.unwrap_or(x.dtype),
        }
    }

    pub(super) fn of_keys(keys: &KeyValues) -> Self {
        Self {
            filter: keys.word("filter", FILTERS).unwrap_or_default(),
            align: keys.word("align", ALIGNS).unwrap_or_default(),
            antialias: keys.flag("antialias"),
            dtype: keys.dtype("dtype"),
        }
    }
}

impl Batch {
    /// `x` with one or two `axes` scaled to `sizes`, which may follow a [`Length`](crate::Length).
    ///
    /// [`Filter::Nearest`] copies any type exactly. The other filters take and give u8, f16, bf16 or f32, add in f32, and
    /// round once. Taps outside an axis are dropped, and the weights then add up to 1.
    ///
    /// ```
    /// # use restride::ResizeOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0.0f32, 4.0], [1, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.resize(&x, &[-1], [4], ResizeOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<f32>()?, [0.0, 1.0, 3.0, 4.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn resize<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        axes: &[i64],
        sizes: impl IntoIterator<Item = impl Into<Extent>>,
        options: ResizeOptions,
    ) -> Result<Value> {
        let (axes, sizes) = (axes.to_vec(), Extent::collect(sizes));
        self.add(Resize { axes, sizes, options, passes: Passes::default() }, [x.into()])
    }
}

struct Resize {
    axes: Vec<i64>,
    sizes: Vec<Extent>,
    options: ResizeOptions,
    passes: Passes,
}

impl Op for Resize {
    const NAME: &str = "resize";

    fn extents(&self) -> &[Extent] {
        &self.sizes
    }

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let x = operands[0];
        let spec = builder.data(x)?;
        Fault::check_length("axes", self.axes.len(), self.axes.len().clamp(1, 2))?;
        Fault::check_length("sizes", self.sizes.len(), self.axes.len())?;
        let (axes, sizes) =
            (axes::distinct(self.axes.iter().copied(), spec.rank())?, sizes(builder, &self.sizes)?);
        let least = |(extent, &size): (&Extent, _)| if extent.varies() { 1 } else { size };
        let least_sizes: Vec<_> = self.sizes.iter().zip(&sizes).map(least).collect();
        let resize = self.options.for_operand(spec);
        let resizing =
            Resizing { axes: &axes, sizes: &sizes, least_sizes: &least_sizes, resize, boxes: None };
        resizing.check(spec)?;

        let is_fixed = !(builder.graph.nodes[x].varies || self.sizes.iter().any(Extent::varies));
        match whole_factors(spec, &resizing).filter(|_| is_fixed) {
            Some((shape, stage)) => builder.rearrange(x, shape, |own| *own = stage),
            None => resizing.lower(builder, x, &self.passes),
        }
    }
}

pub(super) fn sizes(builder: &Builder, sizes: &[Extent]) -> Result<Vec<usize>, Fault> {
    sizes.iter().map(|&size| Fault::at_least("sizes", builder.extent(size)?, 1)).collect()
}

/// The shape and the stage of a resize that only repeats or skips positions, and so fuses like any move.
fn whole_factors(
    x: &Spec,
    Resizing { axes, sizes, resize, .. }: &Resizing,
) -> Option<(Vec<usize>, Stage)> {
    (resize.filter == Filter::Nearest && resize.align != Align::Corners && resize.dtype == x.dtype)
        .then_some(())?;
    let (mut shape, mut stage, mut repeats) =
        (x.shape.clone(), Stage::dense(&x.shape), vec![1; x.rank()]);
    for (&axis, &size) in axes.iter().zip(*sizes) {
        let (from, to) = (x.shape[axis] as i64, size as i64);
        match (from % to, to % from) {
            (0, _) => stage.sample(
                axis,
                if resize.align == Align::Centers { from / to / 2 } else { 0 },
                from / to,
                to,
            ),
            (_, 0) => repeats[axis] = to / from,
            _ => return None,
        }
        shape[axis] = size;
    }
    let repeated = stage
        .axes
        .iter()
        .zip(repeats)
        .flat_map(|(&axis, times)| [axis, Axis::new(times, Stride::ZERO)]);
    Some((shape, Stage::plain(stage.offset, repeated.collect())))
}

const FILTERS: Keywords<Filter> = {
    use Filter::{Area, Cubic, Linear, Nearest};
    Keywords(&["nearest", "linear", "cubic", "area"], &[Nearest, Linear, Cubic, Area])
};
const ALIGNS: Keywords<Align> =
    Keywords(&["centers", "corners", "origin"], &[Align::Centers, Align::Corners, Align::Origin]);

pub(super) const AXES: Key = Key::required("axes", KeyKind::Axes);
pub(super) const SIZES: Key = Key::required("sizes", KeyKind::Ints);
pub(super) const DTYPE: Key = Key::optional("dtype", KeyKind::DType);
pub(super) const OPTIONS: &[Key] =
    &[FILTERS.key("filter"), ALIGNS.key("align"), Key::optional("antialias", KeyKind::Flag), DTYPE];

pub const RESIZE: OpSchema = OpSchema::new(Resize::NAME, &[Key::X, AXES, SIZES], |batch, keys| {
    batch.resize(
        keys.x(),
        keys.ints("axes"),
        keys.ints("sizes").iter().copied(),
        ResizeOptions::of_keys(keys),
    )
})
.and(OPTIONS);
