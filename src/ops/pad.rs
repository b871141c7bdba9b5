use super::live_axis::{Remap, live_axes, remap};
use super::prelude::*;

/// A border that repeats the tensor, as in `numpy.pad`. Each example pads `a b c` by two before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PadMode {
    /// `c b | a b c`
    Reflect,
    /// `b a | a b c`
    Symmetric,
    /// `a a | a b c`
    Edge,
    /// `b c | a b c`
    Wrap,
}

impl PadMode {
    fn border(self) -> BorderMode {
        match self {
            Self::Reflect => BorderMode::Reflect,
            Self::Symmetric => BorderMode::Symmetric,
            Self::Edge => BorderMode::Edge,
            Self::Wrap => BorderMode::Wrap,
        }
    }
}

impl Batch {
    /// `x` inside a border of `value`. `paddings` has a `(before, after)` for each axis; a negative
    /// one crops.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1u8, 2], [1, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.pad(&x, &[(0, 1), (1, 0)], 9)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<u8>()?, [9, 1, 2, 9, 9, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn pad<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        paddings: &[(i64, i64)],
        value: impl Into<Scalar>,
    ) -> Result<Value> {
        self.add(Pad { paddings: paddings.to_vec(), value: value.into() }, [x.into()])
    }

    /// `x` inside a border of its own elements, which may be wider than the axis. A negative padding
    /// crops first, and an axis that is then empty cannot be padded.
    ///
    /// ```
    /// # use restride::PadMode;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.pad_with(&x, &[(2, 1)], PadMode::Reflect)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 2, 1, 2, 3, 4, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn pad_with<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        paddings: &[(i64, i64)],
        mode: PadMode,
    ) -> Result<Value> {
        self.add(PadWith { paddings: paddings.to_vec(), mode }, [x.into()])
    }
}

pub struct Pad {
    pub paddings: Vec<(i64, i64)>,
    pub value: Scalar,
}

impl Op for Pad {
    const NAME: &str = "pad";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, paddings) = (operands[0], &self.paddings);
        let shape = padded(&builder.spec(x).shape, paddings)?;
        let fill = self.value.pattern(builder.spec(x).dtype)?;
        let y = builder.rearrange(x, shape.clone(), |stage| {
            stage.fill = fill;
            for (axis, (&extent, &(before, _))) in shape.iter().zip(paddings).enumerate() {
                // Past these bounds the result is all border anyway, and the clamp prevents overflow.
                let before = before.clamp(-stage.axes[axis].extent, extent as i64);
                stage.surround(axis, before, extent as i64, BorderMode::Constant);
            }
        })?;
        builder.graph.nodes[y].possible_border = Some(BorderMode::Constant);
        Ok(y)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, mut extents) = (operands[0], builder.extents(operands[0]));
        let shape = padded(&builder.spec(x).shape, &self.paddings)?;
        let (mut paddings, mut remaps) = (self.paddings.clone(), Vec::new());
        for axis in live_axes(builder, x).into_iter().filter(|&axis| self.paddings[axis].1 > 0) {
            // Every position in the border reads one more element, which has the value.
            let (before, after) = std::mem::replace(&mut paddings[axis], (0, 1));
            let own = Remap::of(builder, x, axis);
            let (live, first, outside) =
                (&own.live + before + after, -Expr::from(before), own.whole as i64);
            remaps.push(Remap { live, whole: shape[axis], first, outside, ..own });
        }
        for (extent, &(before, after)) in extents.iter_mut().zip(&paddings) {
            *extent = &*extent + before + after;
        }
        remaps.iter().for_each(|own| extents[own.axis] = (own.outside + 1).into());
        let y = Self { paddings, value: self.value }.lower(builder, operands)?;
        let y = builder.set_extents(y, extents)?;
        remaps.into_iter().try_fold(y, |y, own| remap(builder, y, own))
    }
}

pub struct PadWith {
    pub paddings: Vec<(i64, i64)>,
    pub mode: PadMode,
}

impl Op for PadWith {
    const NAME: &str = Pad::NAME;

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, paddings) = (operands[0], &self.paddings);
        let lengths = &builder.spec(x).shape;
        let shape = padded(lengths, paddings)?;
        let kept = |axis: usize| {
            let (length, (before, after)) = (lengths[axis], paddings[axis]);
            let kept = (length as i64).saturating_add(before.min(0)).saturating_add(after.min(0));
            let has_source = kept > 0 || (kept == 0 && shape[axis] == 0);
            has_source.then_some(kept).ok_or(Fault::BadPadding { axis, length, before, after })
        };
        let kept = (0..shape.len()).map(kept).collect::<Result<Vec<_>, _>>()?;
        let mode = self.mode.border();
        builder.rearrange(x, shape.clone(), |stage| {
            for (axis, &(before, _)) in paddings.iter().enumerate() {
                stage.narrow(axis, -before.min(0), kept[axis]);
                stage.surround(axis, before.max(0), shape[axis] as i64, mode);
            }
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, mut extents) = (operands[0], builder.extents(operands[0]));
        let shape = padded(&builder.spec(x).shape, &self.paddings)?;
        let (mut paddings, mut remaps) = (self.paddings.clone(), Vec::new());
        for axis in live_axes(builder, x).into_iter().filter(|&axis| self.paddings[axis] != (0, 0))
        {
            let ((before, after), own) =
                (std::mem::take(&mut paddings[axis]), Remap::of(builder, x, axis));
            let (live, length) =
                (&own.live + before + after, &own.live + before.min(0) + after.min(0));
            builder.require_order(i64::from(before.max(after) > 0), &length);
            let (first, shift, mode) =
                ((-before.max(0)).into(), -before.min(0), self.mode.border());
            remaps.push(Remap { live, whole: shape[axis], first, length, mode, shift, ..own });
        }
        for (extent, &(before, after)) in extents.iter_mut().zip(&paddings) {
            *extent = &*extent + before + after;
        }
        let y = Self { paddings, mode: self.mode }.lower(builder, operands)?;
        let y = builder.set_extents(y, extents)?;
        remaps.into_iter().try_fold(y, |y, own| remap(builder, y, own))
    }
}

fn padded(shape: &[usize], paddings: &[(i64, i64)]) -> Result<Vec<usize>, Fault> {
    Fault::check_length("paddings", paddings.len(), shape.len())?;
    let padded = |axis: usize| {
        let (length, (before, after)) = (shape[axis], paddings[axis]);
        let padded = length as i128 + i128::from(before) + i128::from(after);
        u128::try_from(padded).map_err(|_| Fault::BadPadding { axis, length, before, after })
    };
    narrow_shape((0..shape.len()).map(padded).collect::<Result<_, _>>()?)
}

const MODES: Keywords<Option<PadMode>> = {
    use PadMode::{Edge, Reflect, Symmetric, Wrap};
    let modes = &[None, Some(Reflect), Some(Symmetric), Some(Edge), Some(Wrap)];
    Keywords(&["constant", "reflect", "symmetric", "edge", "wrap"], modes)
};

pub const PAD: OpSchema = OpSchema::new(
    Pad::NAME,
    &[Key::X, Key::required("paddings", KeyKind::PairPerAxis), Key::VALUE, MODES.key("mode")],
    |batch, keys| {
        let (x, paddings) = (keys.x(), keys.pairs("paddings"));
        match keys.word("mode", MODES).flatten() {
            Some(mode) => batch.pad_with(x, paddings, mode),
            None => batch.pad(x, paddings, keys.scalar("value", batch.dtype(x)?)?),
        }
    },
);
