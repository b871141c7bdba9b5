use super::{Builder, length};
use crate::map::{IndexedAxis, Indexing};
use crate::plan::Id;
use crate::{Batch, Bounds, Extent, Fault, GatherOptions, Operand, Result, Value};

impl Batch {
    /// [`slice`](Self::slice) with a start that is read on the device: an index tensor of shape `[rank]`.
    ///
    /// `size` is given in full. If the window does not fit, [`Bounds::Clamp`] moves it until it does,
    /// as in XLA, and the others read all zeros.
    ///
    /// ```
    /// # use restride::Bounds;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let start = gpu.upload(&[3], [1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.slice_at(&x, &start, &[2], Bounds::Clamp)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 4]);
    /// # Ok(()) }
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
        let size = length::collect(size);
        self.op("slice", [x.into(), start.into()], move |builder, [x, start]| {
            let size = size
                .iter()
                .map(|&size| builder.count("size", size))
                .collect::<Result<Vec<_>, _>>()?;
            let indexing = builder.by_start(x, start, &size, bounds)?;
            builder.gather_by(x, start, indexing, bounds)
        })
    }
}

impl Builder {
    /// The indexing of a window of `size`: one tuple, whose valid values are the starts that fit.
    pub(super) fn by_start(
        &self,
        x: Id,
        start: Id,
        size: &[usize],
        bounds: Bounds,
    ) -> Result<Indexing, Fault> {
        let spec = self.data(x)?;
        spec.check_window(&vec![0; spec.rank()], size)?;
        Fault::check_shape("start", &self.spec(start).shape, &[spec.rank()])?;
        Ok(Indexing {
            axes: (0..spec.rank()).map(|axis| IndexedAxis::of_data(size, axis)).collect(),
            targets: (0..spec.rank())
                .map(|axis| (axis, spec.shape[axis] - size[axis] + 1))
                .collect(),
            tuple_axis: Some(0),
            rule: GatherOptions::new().bounds(bounds).rule(),
        })
    }
}
