use super::prelude::*;
use super::slice::Slice;

impl Batch {
    /// `x`, cut along `axis` into parts of `sizes`, which add up to its length.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let parts = batch.split(&x, 1, &[1, 2])?;
    /// let y = batch.output(parts[1])?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [2, 3, 5, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn split<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        axis: i64,
        sizes: &[i64],
    ) -> Result<Vec<Value>> {
        self.add_any(Split { axis, sizes: sizes.to_vec() }, [x.into()])
    }
}

struct Split {
    axis: i64,
    sizes: Vec<i64>,
}

impl AnyOp for Split {
    fn name(&self) -> &'static str {
        SPLIT.name
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, sizes) = (operands[0], &self.sizes);
        let rank = builder.spec(x).rank();
        let axis = axes::axis(self.axis, rank)?;
        let wide = |&size| Fault::at_least("sizes", size, 0).map(|size| size as u128);
        let total = sizes.iter().map(wide).sum::<Result<u128, _>>()?;
        let length = builder.spec(x).shape[axis];
        if total != length as u128 {
            return Err(Fault::SizesDoNotAddUp { total, axis, length });
        }
        let mut slice = Slice { start: vec![0; rank], size: vec![-1; rank] };
        let part = |&size: &i64| {
            slice.size[axis] = size;
            let part = slice.lower(builder, operands);
            slice.start[axis] += size;
            part
        };
        sizes.iter().map(part).collect()
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (parts, mut extents) =
            (self.lower_all(builder, operands)?, builder.extents(operands[0]));
        let axis = axes::axis(self.axis, extents.len())?;
        builder.require_equal(&extents[axis], self.sizes.iter().sum::<i64>());
        for (&part, &size) in parts.iter().zip(&self.sizes) {
            extents[axis] = size.into();
            builder.set_extents(part, extents.clone())?;
        }
        Ok(parts)
    }
}

pub const SPLIT: OpSchema = OpSchema::many(
    "split",
    &[Key::X, Key::required("axis", KeyKind::Axis), Key::required("sizes", KeyKind::Ints)],
    |batch, keys| batch.split(keys.x(), keys.int("axis"), keys.ints("sizes")),
);
