use std::sync::OnceLock;

use super::GatherOptions;
use super::coefficients::Types;
use super::gather_elements::GatherElements;
use super::iota::Iota;
use super::pad::Pad;
use super::prelude::*;
use super::whole_lines::{check_line, in_layout, max_line, swapped, with_dead_part};
use crate::graph::{self, ENTRY_BYTES, Routine};

impl Batch {
    /// The `k` largest elements along `axis`, from the largest down, and their i32 indices.
    ///
    /// `x` is f32, f16, bf16, i32 or u32. Of equal values the lower index comes first. -0 equals 0, and every NaN is equal
    /// and above infinity. With the whole axis, this is a stable sort.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let logits = gpu.upload(&[0.5f32, 2.0, -1.0, 2.0], [4])?;
    /// let mut batch = gpu.batch();
    /// let (values, indices) = batch.top_k(&logits, 3, -1)?;
    /// let (values, indices) = (batch.download(values)?, batch.download(indices)?);
    /// let run = batch.submit()?;
    /// assert_eq!((run.to_vec::<f32>(values)?, run.to_vec::<i32>(indices)?), (vec![2.0, 2.0, 0.5], vec![1, 3, 0]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[doc(alias("argsort", "sort", "argmax"))]
    pub fn top_k<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        k: i64,
        axis: i64,
    ) -> Result<(Value, Value)> {
        self.add_any(TopK::new(k, axis, true), [x.into()]).map(|both| (both[0], both[1]))
    }

    /// [`top_k`](Self::top_k) for the smallest, from the smallest up.
    pub fn bottom_k<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        k: i64,
        axis: i64,
    ) -> Result<(Value, Value)> {
        self.add_any(TopK::new(k, axis, false), [x.into()]).map(|both| (both[0], both[1]))
    }
}

struct TopK {
    k: i64,
    axis: i64,
    is_largest: bool,
    /// Those into which a line must be cut to fit a binding. That is decided at the bounds.
    parts: OnceLock<usize>,
}

const RANKED: Types = Types(
    &[DType::F32, DType::F16, DType::BF16, DType::I32, DType::U32],
    "f32, f16, bf16, i32 or u32",
);

impl TopK {
    fn new(k: i64, axis: i64, is_largest: bool) -> Self {
        Self { k, axis, is_largest, parts: OnceLock::new() }
    }

    /// What can follow a line without being picked, since it loses any tie by its index.
    fn filler(&self, dtype: DType) -> Scalar {
        match dtype {
            DType::I32 => if self.is_largest { i32::MIN } else { i32::MAX }.into(),
            DType::U32 => if self.is_largest { 0 } else { u32::MAX }.into(),
            _ => if self.is_largest { f32::NEG_INFINITY } else { f32::NAN }.into(),
        }
    }

    /// Along the last axis of a dense `x`.
    fn pick(&self, builder: &mut Builder, x: NodeId) -> Result<[NodeId; 2], Fault> {
        let Spec { dtype, mut shape, .. } = builder.spec(x).clone();
        let length = std::mem::replace(shape.last_mut().expect("it has the axis"), self.k as usize);
        check_line(builder, "elements along the axis", length, ENTRY_BYTES)?;
        let (rows, length) = ((builder.spec(x).len() / length.max(1)) as i64, length as i64);
        let routine = graph::TopK { rows, length, k: self.k, dtype, is_largest: self.is_largest };
        let [values, indices] =
            [dtype, DType::I32].map(|dtype| Spec::new(dtype, shape.clone(), Layout::Dense));
        builder.call(Routine::TopK(routine), &[x], [values?, indices?])
    }

    /// The same by picking from each part of a line, and then from what those give.
    fn pick_in_parts(
        &self,
        builder: &mut Builder,
        x: NodeId,
        parts: usize,
    ) -> Result<[NodeId; 2], Fault> {
        let (Spec { dtype, mut shape, .. }, k) = (builder.spec(x).clone(), self.k as usize);
        let length = std::mem::replace(shape.last_mut().expect("it has the axis"), k);
        let (rows, each) = (builder.spec(x).len() / length.max(1), length.div_ceil(parts).max(k));
        let x = reshaped(builder, x, &[rows, length])?;
        let paddings = vec![(0, 0), (0, (parts * each - length) as i64)];
        let x = Pad { paddings, value: self.filler(dtype) }.lower(builder, &[x])?;
        let x = reshaped(builder, x, &[rows * parts, each])?;
        let [values, within] = self.pick(builder, x)?;

        let take = GatherElements { axis: 1, options: GatherOptions::new() };
        let positions = Iota { dtype: DType::I32, shape: vec![rows, parts * each], axis: 1 }
            .lower(builder, &[])?;
        let positions = reshaped(builder, positions, &[rows * parts, each])?;
        let positions = take.lower(builder, &[positions, within])?;
        let [values, positions] =
            [values, positions].map(|own| reshaped(builder, own, &[rows, parts * k]));
        let [values, among] = self.pick(builder, values?)?;
        let indices = take.lower(builder, &[positions?, among])?;
        Ok([reshaped(builder, values, &shape)?, reshaped(builder, indices, &shape)?])
    }
}

fn reshaped(builder: &mut Builder, x: NodeId, shape: &[usize]) -> Result<NodeId, Fault> {
    let spec = Spec::new(builder.spec(x).dtype, shape.to_vec(), Layout::Dense)?;
    builder.in_order(x, spec)
}

impl AnyOp for TopK {
    fn name(&self) -> &'static str {
        TOP_K.name
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let Spec { dtype, shape, layout } = builder.data(operands[0])?.clone();
        RANKED.check("x", dtype)?;
        let (axis, k) = (axes::axis(self.axis, shape.len())?, Fault::at_least("k", self.k, 0)?);
        Fault::check_count("elements to pick", k as u64, shape[axis] as u64)?;
        let most = max_line(builder, ENTRY_BYTES);
        let parts = *self.parts.get_or_init(|| shape[axis].div_ceil(most).max(1));
        Fault::check_count("elements to pick", k as u64, (most / parts) as u64)?;
        let x = swapped(builder, operands[0], axis)?;
        let x = in_layout(builder, x, Layout::Dense)?;
        let results =
            if parts == 1 { self.pick(builder, x) } else { self.pick_in_parts(builder, x, parts) }?;
        results
            .into_iter()
            .map(|y| swapped(builder, y, axis).and_then(|y| in_layout(builder, y, layout)))
            .collect()
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, mut extents) = (operands[0], builder.extents(operands[0]));
        let axis = axes::axis(self.axis, extents.len())?;
        builder.require_order(self.k, std::mem::replace(&mut extents[axis], self.k.into()));
        builder.waste_dead_part(x);
        let whole = with_dead_part(builder, x, axis, self.filler(builder.spec(x).dtype))?;
        self.lower_all(builder, &[whole])?
            .into_iter()
            .map(|y| builder.live_part(y, extents.clone()))
            .collect()
    }
}

pub const TOP_K: OpSchema = OpSchema::many(
    "top_k",
    &[
        Key::X,
        Key::required("k", KeyKind::Int),
        Key::optional("axis", KeyKind::Axis),
        Key::optional("largest", KeyKind::Flag),
    ],
    |batch, keys| {
        let is_largest = keys.flag("largest") || !keys.has("largest");
        batch.add_any(TopK::new(keys.int("k"), keys.axis_or_last("axis"), is_largest), [keys.x()])
    },
);
