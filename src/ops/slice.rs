use super::prelude::*;
use super::slice_at;

impl Batch {
    /// The window of `x` that begins at `start` and has `size`.
    ///
    /// A size of -1 runs to the end of its axis. Either list may be shorter than the rank: missing
    /// starts are 0 and missing sizes -1. A negative start or a window past the end is an error.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0, 1, 2, 3, 4, 5], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.slice(&x, &[0, 1], &[-1, 2])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 4, 5]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        start: &[i64],
        size: &[i64],
    ) -> Result<Value> {
        self.add(Slice { start: start.to_vec(), size: size.to_vec() }, [x.into()])
    }
}

pub struct Slice {
    pub start: Vec<i64>,
    pub size: Vec<i64>,
}

impl Op for Slice {
    const NAME: &str = "slice";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let x = operands[0];
        let (starts, shape) = window(builder.spec(x), &self.start, &self.size)?;
        builder.rearrange(x, shape.clone(), |stage| *stage = stage.window(&starts, &shape))
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        for (axis, extent) in extents.iter_mut().enumerate() {
            let rest = &*extent - self.start.get(axis).map_or(0, |&start| start);
            *extent = self
                .size
                .get(axis)
                .filter(|&&size| size != -1)
                .map_or(rest.clone(), |&size| size.into());
            builder.require_order(&*extent, rest);
        }
        builder.set_extents(y, extents)
    }
}

/// The start and size along every axis, with their defaults filled in.
pub fn window(spec: &Spec, start: &[i64], size: &[i64]) -> Result<(Vec<usize>, Vec<usize>), Fault> {
    for (argument, list) in [("start", start), ("size", size)] {
        Fault::check_length(argument, list.len().max(spec.rank()), spec.rank())?;
    }
    let (mut starts, mut shape) = (Vec::new(), Vec::new());
    for (axis, &length) in spec.shape.iter().enumerate() {
        let (start, size) = (start.get(axis).map_or(0, |&n| n), size.get(axis).map_or(-1, |&n| n));
        let outside = Fault::WindowOutside { axis, start: start.into(), size: size.into(), length };
        let rest = usize::try_from(start).ok().and_then(|start| length.checked_sub(start));
        let kept =
            if size == -1 { rest } else { size.try_into().ok().filter(|&n| Some(n) <= rest) };
        shape.push(kept.ok_or(outside)?);
        starts.push(start as usize);
    }
    Ok((starts, shape))
}

pub const SLICE: OpSchema = OpSchema::new(
    Slice::NAME,
    &[
        Key::X,
        Key::required("start", KeyKind::PerAxisOrIndices),
        Key::required("size", KeyKind::PerAxis),
        Key::BOUNDS,
    ],
    |batch, keys| match slice_at::device_start(keys)? {
        Some((start, bounds)) => batch.slice_at(keys.x(), start, keys.ints("size"), bounds),
        None => batch.slice(keys.x(), keys.ints("start"), keys.ints("size")),
    },
);
