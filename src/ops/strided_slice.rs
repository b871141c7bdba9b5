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
