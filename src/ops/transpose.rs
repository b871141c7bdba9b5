use super::prelude::*;

impl Batch {
    /// `x` with its axes reordered: axis `i` of the result is axis `perm[i]` of `x`.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.transpose(&x, &[1, 0])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn transpose<'a>(&mut self, x: impl Into<Operand<'a>>, perm: &[i64]) -> Result<Value> {
        self.add(Transpose { perm: perm.to_vec() }, [x.into()])
    }
}

pub struct Transpose {
    pub perm: Vec<i64>,
}

impl Op for Transpose {
    const NAME: &str = "transpose";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, perm) = (operands[0], &self.perm);
        let spec = builder.spec(x);
        Fault::check_length("perm", perm.len(), spec.rank())?;
        let perm = axes::distinct(perm.iter().copied(), spec.rank())?;
        let shape = perm.iter().map(|&axis| spec.shape[axis]).collect();
        builder.rearrange(x, shape, |stage| {
            stage.axes = perm.iter().map(|&axis| stage.axes[axis]).collect()
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let perm = axes::distinct(self.perm.iter().copied(), extents.len())?;
        builder.set_extents(y, perm.iter().map(|&axis| extents[axis].clone()).collect())
    }
}

pub const TRANSPOSE: OpSchema = OpSchema::new(
    Transpose::NAME,
    &[Key::X, Key::required("perm", KeyKind::PerAxis)],
    |batch, keys| batch.transpose(keys.x(), keys.ints("perm")),
);
