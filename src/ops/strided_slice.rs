use super::live_axis::{Remap, is_live_along, live_axes, remap};
use super::prelude::*;

impl Batch {
    /// Python's `x[start:end:step]` along each leading axis, with its defaults, negatives and clamping.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.strided_slice(&x, &[Some(-1), None], &[None, None], &[1, -2])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [6, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn strided_slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        start: &[Option<i64>],
        end: &[Option<i64>],
        step: &[i64],
    ) -> Result<Value> {
        let op = StridedSlice { start: start.to_vec(), end: end.to_vec(), step: step.to_vec() };
        self.add(op, [x.into()])
    }
}

#[derive(Clone)]
pub struct StridedSlice {
    pub start: Vec<Option<i64>>,
    pub end: Vec<Option<i64>>,
    pub step: Vec<i64>,
}

impl Op for StridedSlice {
    const NAME: &str = "strided_slice";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, Self { start, end, step }) = (operands[0], self);
        let mut shape = builder.spec(x).shape.clone();
        Fault::check_length("start", start.len().max(shape.len()), shape.len())?;
        Fault::check_length("end", end.len(), start.len())?;
        Fault::check_length("step", step.len(), start.len())?;

        let mut firsts = Vec::new();
        for (axis, &step) in step.iter().enumerate() {
            let length = shape[axis] as i64;
            // Going backwards, the position before the first is a valid end.
            let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
            let place = |at: i64| if at < 0 { at + length } else { at }.clamp(lowest, highest);
            let (from, to) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
            // `x[-3:5]` shrinks as `x` grows, but is never longer than `x[-3:]`.
            let low = if step > 0 { start[axis] } else { end[axis] };
            let may_shrink = builder.is_widest()
                && builder.graph.nodes[x].varies
                && low.is_some_and(|low| low < 0);
            let kept = |at: Option<i64>| at.filter(|&at| at < 0 || !may_shrink);
            let (from, to) =
                (kept(start[axis]).map_or(from, place), kept(end[axis]).map_or(to, place));
            let distance = ((to - from) * step.signum()).max(0) as u64;
            shape[axis] = match step.unsigned_abs() {
                0 => return Err(Fault::ZeroStep { axis }),
                stride => distance.div_ceil(stride) as usize,
            };
            firsts.push(from);
        }
        builder.rearrange(x, shape.clone(), |stage| {
            for (axis, first) in firsts.into_iter().enumerate() {
                stage.sample(axis, first, step[axis], shape[axis] as i64);
            }
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, mut extents) = (operands[0], builder.extents(operands[0]));
        let whole = self.lower(builder, operands)?;
        let Self { mut start, mut end, mut step } = self.clone();
        let mut remaps = Vec::new();
        for axis in live_axes(builder, x).into_iter().filter(|&axis| axis < self.step.len()) {
            let (length, by) = (&extents[axis], step[axis]);
            let (lowest, highest) =
                if by > 0 { (0.into(), length.clone()) } else { (Expr::from(-1), length - 1) };
            // No axis is this long, and the clamp prevents overflow.
            let place = |at: i64| match at.clamp(-1 << 40, 1 << 40) {
                at @ ..0 => (length + at).max(&lowest),
                at => highest.min(at),
            };
            let (from, to) = if by > 0 { (&lowest, &highest) } else { (&highest, &lowest) };
            let (first, to) =
                (start[axis].map_or(from.clone(), place), end[axis].map_or(to.clone(), place));
            // Any longer step takes one position too.
            let distance = by.saturating_abs().min(builder.spec(x).shape[axis] as i64);
            let live = ((to - &first) * by.signum()).max(0).divided_up(distance);
            if by > 0 && start[axis].is_none_or(|at| at >= 0) {
                extents[axis] = live;
                continue;
            }
            let whole = builder.spec(whole).shape[axis];
            let sampled = Remap {
                live,
                whole,
                first,
                step: by.clamp(-1 << 30, 1 << 30),
                ..Remap::of(builder, x, axis)
            };
            remaps.push(sampled);
            (start[axis], end[axis], step[axis]) = (None, None, 1);
        }
        let y = Self { start, end, step }.lower(builder, operands)?;
        for axis in (0..extents.len()).filter(|&axis| !is_live_along(builder, x, axis)) {
            extents[axis] = (builder.spec(y).shape[axis] as i64).into();
        }
        let y = builder.set_extents(y, extents)?;
        remaps.into_iter().try_fold(y, |y, sampled| remap(builder, y, sampled))
    }
}

pub const STRIDED_SLICE: OpSchema = OpSchema::new(
    StridedSlice::NAME,
    &[
        Key::X,
        Key::required("start", KeyKind::PerAxisOrNull),
        Key::required("end", KeyKind::PerAxisOrNull),
        Key::required("step", KeyKind::PerAxisOrNull),
    ],
    |batch, keys| {
        let step: Vec<_> = keys.nullable("step").iter().map(|step| step.unwrap_or(1)).collect();
        batch.strided_slice(keys.x(), keys.nullable("start"), keys.nullable("end"), &step)
    },
);
