use super::live_axis::{is_live_along, place_at};
use super::prelude::*;
use crate::map::Placing;

impl Batch {
    /// One or more operands, end to end along `axis`. They have one type, and agree on every other
    /// axis. The result has the first one's layout. To mix tensors and values, pass [`Operand`]s.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let column = gpu.upload(&[8, 9], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.concat([&x, &column], -1)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 3, 8, 4, 5, 6, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn concat<'a>(
        &mut self,
        xs: impl IntoIterator<Item = impl Into<Operand<'a>>>,
        axis: i64,
    ) -> Result<Value> {
        Ok(self.add_any(Concat { axis }, xs.into_iter().map(Into::into))?[0])
    }
}

pub struct Concat {
    pub axis: i64,
}

impl Concat {
    /// The same within another op, where a single part is its own result.
    pub fn join(builder: &mut Builder, parts: &[NodeId], axis: usize) -> Result<NodeId, Fault> {
        if let [only] = parts {
            Ok(*only)
        } else {
            Self { axis: axis as i64 }.lower(builder, parts)
        }
    }
}

impl Op for Concat {
    const NAME: &str = "concat";

    fn lower(&self, builder: &mut Builder, xs: &[NodeId]) -> Result<NodeId, Fault> {
        let first = builder.data(*xs.first().ok_or(Fault::NoOperands)?)?;
        let axis = axes::axis(self.axis, first.rank())?;
        let mut shape: Vec<_> = first.shape.iter().map(|&length| length as u128).collect();
        shape[axis] = 0;
        let mut parts = Vec::new();
        for &x in xs {
            let (spec, mut expected, mut start) =
                (builder.spec(x), first.shape.clone(), vec![0; first.rank()]);
            Fault::check_type("xs", spec.dtype, first.dtype)?;
            Fault::check_same_rank("xs", spec.rank(), first.rank())?;
            (expected[axis], start[axis]) = (spec.shape[axis], shape[axis] as usize);
            Fault::check_shape("xs", &spec.shape, &expected)?;
            shape[axis] += spec.shape[axis] as u128;
            parts.push((x, Placing { start, step: Vec::new() }));
        }
        builder
            .push(first.with_shape(narrow_shape(shape)?)?, NodeKind::Assemble { base: None, parts })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let (axis, mut starts) = (axes::axis(self.axis, extents.len())?, Vec::new());
        extents[axis] = 0.into();
        for &x in operands {
            starts.push(extents[axis].clone());
            for (at, own) in builder.extents(x).into_iter().enumerate() {
                match at == axis {
                    true => extents[at] = &extents[at] + own,
                    false => builder.require_equal(&extents[at], own),
                }
            }
        }
        // Up to the first that is shortened, each part begins where it does at the bounds.
        let placed = 1 + operands.iter().take_while(|&&x| !is_live_along(builder, x, axis)).count();
        if let NodeKind::Assemble { parts, .. } = &mut builder.graph.nodes[y].kind {
            parts.truncate(placed);
        }
        let y = builder.set_extents(y, extents)?;
        let mut later = operands.iter().zip(starts).skip(placed);
        later.try_fold(y, |y, (&part, start)| place_at(builder, [y, part], axis, start))
    }
}

pub const CONCAT: OpSchema = OpSchema::new(
    Concat::NAME,
    &[Key::required("xs", KeyKind::Operands), Key::required("axis", KeyKind::Axis)],
    |batch, keys| batch.concat(keys.operands("xs").iter().copied(), keys.int("axis")),
);
