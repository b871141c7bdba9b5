use super::coefficients::Types;
use super::prelude::*;
use super::transpose::Transpose;
use super::whole_lines::{check_line, in_layout, with_dead_part};
use crate::graph::{self, Routine};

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
        self.add_any(TopK { k, axis, is_largest: true }, [x.into()]).map(|both| (both[0], both[1]))
    }

    /// [`top_k`](Self::top_k) for the smallest, from the smallest up.
    pub fn bottom_k<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        k: i64,
        axis: i64,
    ) -> Result<(Value, Value)> {
        self.add_any(TopK { k, axis, is_largest: false }, [x.into()]).map(|both| (both[0], both[1]))
    }
}

struct TopK {
    k: i64,
    axis: i64,
    is_largest: bool,
}

const RANKED: Types = Types(
    &[DType::F32, DType::F16, DType::BF16, DType::I32, DType::U32],
    "f32, f16, bf16, i32 or u32",
);

/// `x`, with an axis and the last one swapped.
fn swapped(builder: &mut Builder, x: NodeId, axis: usize) -> Result<NodeId, Fault> {
    let mut perm = Vec::from_iter(0..builder.spec(x).rank() as i64);
    let last = perm.len() - 1;
    perm.swap(axis, last);
    if axis == last { Ok(x) } else { Transpose { perm }.follow(builder, &[x]) }
}

impl AnyOp for TopK {
    fn name(&self) -> &'static str {
        TOP_K.name
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let Spec { dtype, mut shape, layout } = builder.data(operands[0])?.clone();
        RANKED.check("x", dtype)?;
        let (axis, k) = (axes::axis(self.axis, shape.len())?, Fault::at_least("k", self.k, 0)?);
        let (length, last) = (shape[axis], shape.len() - 1);
        Fault::check_count("elements to pick", k as u64, length as u64)?;
        check_line(builder, "elements along the axis", length, 8)?;
        let x = swapped(builder, operands[0], axis)?;
        let x = in_layout(builder, x, Layout::Dense)?;
        (shape[axis], shape[last]) = (shape[last], k);
        let rows = (builder.spec(x).len() / length.max(1)) as i64;
        let routine = graph::TopK {
            rows,
            length: length as i64,
            k: self.k,
            dtype,
            is_largest: self.is_largest,
        };
        let specs = [
            Spec::new(dtype, shape.clone(), Layout::Dense)?,
            Spec::new(DType::I32, shape, Layout::Dense)?,
        ];
        let results = builder.call(Routine::TopK(routine), &[x], specs)?;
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
        // What is not live comes last, and loses a tie by its index.
        let last: Scalar = match (builder.spec(x).dtype, self.is_largest) {
            (DType::I32, is_largest) => if is_largest { i32::MIN } else { i32::MAX }.into(),
            (DType::U32, is_largest) => if is_largest { 0 } else { u32::MAX }.into(),
            (_, is_largest) => if is_largest { f32::NEG_INFINITY } else { f32::NAN }.into(),
        };
        let whole = with_dead_part(builder, x, axis, last)?;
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
        batch.add_any(
            TopK { k: keys.int("k"), axis: keys.axis_or_last("axis"), is_largest },
            [keys.x()],
        )
    },
);
