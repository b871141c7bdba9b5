use super::indexed::{GatherOptions, lower_gather};
use super::live_indices;
use super::prelude::*;

impl Batch {
    /// [`slice`](Self::slice) with a start that is read on the device: an index tensor of shape `[rank]`.
    ///
    /// `size` is given in full. If the window does not fit, [`Bounds::Clamp`] moves it until it does,
    /// as in XLA, and the others read all zeros.
    ///
    /// ```
    /// # use restride::Bounds;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let start = gpu.upload(&[3], [1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.slice_at(&x, &start, &[2], Bounds::Clamp)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn slice_at<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        start: impl Into<Operand<'a>>,
        size: &[i64],
        bounds: Bounds,
    ) -> Result<Value> {
        self.slice_at_varying(x, start, size.iter().copied(), bounds)
    }

    /// [`slice_at`](Self::slice_at) with a size that may follow [`Length`](crate::Length)s.
    pub fn slice_at_varying<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        start: impl Into<Operand<'a>>,
        size: impl IntoIterator<Item = impl Into<Extent>>,
        bounds: Bounds,
    ) -> Result<Value> {
        self.add(SliceAt { size: Extent::collect(size), bounds }, [x.into(), start.into()])
    }
}

pub struct SliceAt {
    size: Vec<Extent>,
    bounds: Bounds,
}

impl SliceAt {
    fn indexing(&self, builder: &Builder, operands: &[NodeId]) -> Result<Indexing, Fault> {
        let size = self.size.iter().map(|&size| builder.count("size", size));
        let size = size.collect::<Result<Vec<_>, _>>()?;
        by_start(builder, operands[0], operands[1], (&size, &[]), self.bounds)
    }
}

impl Op for SliceAt {
    const NAME: &str = "slice";

    fn extents(&self) -> &[Extent] {
        &self.size
    }

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        lower_gather(
            builder,
            operands[0],
            operands[1],
            self.indexing(builder, operands)?,
            self.bounds,
        )
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let size = self.size.iter().map(|&size| builder.expr(size)).collect::<Result<_, _>>()?;
        let indexing = self.indexing(builder, operands)?;
        live_indices::gather(builder, [operands[0], operands[1]], indexing, Some(size), self.bounds)
    }
}

/// How far a window of `size` reaches along each axis, with `step` between its elements.
pub fn spans(size: &[usize], step: &[usize]) -> Vec<usize> {
    let steps = step.iter().chain(std::iter::repeat(&1));
    let span = |(&size, &step): (&usize, &usize)| {
        size.saturating_sub(1).saturating_mul(step).saturating_add(size.min(1))
    };
    size.iter().zip(steps).map(span).collect()
}

/// The indexing of a window of `size`: one tuple, whose valid values are the starts that fit.
pub fn by_start(
    builder: &Builder,
    x: NodeId,
    start: NodeId,
    (size, step): (&[usize], &[usize]),
    bounds: Bounds,
) -> Result<Indexing, Fault> {
    let (spec, span) = (builder.data(x)?, spans(size, step));
    spec.check_window(&vec![0; spec.rank()], &span)?;
    Fault::check_shape("start", &builder.spec(start).shape, &[spec.rank()])?;
    let axis = |at| IndexedAxis {
        step: step.get(at).map_or(1, |&by| by as i64),
        ..IndexedAxis::of_data(size, at)
    };
    let axes = (0..spec.rank()).map(axis).collect();
    let targets = (0..spec.rank()).map(|at| (at, spec.shape[at] - span[at] + 1)).collect();
    let indexing = GatherOptions::new().bounds(bounds).indexing(axes, targets, Some(0));
    Ok(Indexing { is_start: true, ..indexing })
}

/// The `start` and `bounds` of a step whose `start` names a tensor.
pub(super) fn device_start<'a>(keys: &KeyValues<'a>) -> Result<Option<(Operand<'a>, Bounds)>> {
    match (keys.operands("start"), keys.bounds()) {
        (&[start], bounds) => Ok(Some((start, bounds.unwrap_or(Bounds::Clamp)))),
        (_, None) => Ok(None),
        _ => Err(keys.conflict("`bounds` goes only with a `start` that names a tensor")),
    }
}
