use super::prelude::*;

impl Batch {
    /// `x`, stretched to `shape` along axes of length 1 and new leading ones, as `numpy.broadcast_to` does.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.broadcast(&x, &[1, 2, 3])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 1, 1, 2, 2, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn broadcast<'a>(&mut self, x: impl Into<Operand<'a>>, shape: &[i64]) -> Result<Value> {
        self.add(Broadcast { shape: shape.to_vec() }, [x.into()])
    }
}

pub struct Broadcast {
    pub shape: Vec<i64>,
}

impl Op for Broadcast {
    const NAME: &str = "broadcast";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, shape) = (operands[0], &self.shape);
        let from = builder.spec(x).shape.clone();
        let to = shape.iter().map(|&length| Fault::at_least("shape", length, 0));
        let to = to.collect::<Result<Vec<_>, _>>()?;
        let stretches = |(&from, &to): (&usize, &usize)| from == to || from == 1;
        if from.len() > to.len() || !from.iter().rev().zip(to.iter().rev()).all(stretches) {
            return Err(Fault::BadBroadcast { from, to });
        }
        builder.rearrange(x, to.clone(), |stage| {
            *stage = Stage::dense(&[vec![1; to.len() - from.len()], from].concat());
            for (axis, &extent) in shape.iter().enumerate() {
                stage.sample(axis, 0, (stage.axes[axis].extent == extent).into(), extent);
            }
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, y) = (operands[0], self.lower(builder, operands)?);
        let axes = builder.extents(x).into_iter().zip(builder.spec(x).shape.clone());
        axes.for_each(|(live, whole)| builder.require_equal(&live, whole as i64));
        Ok(y)
    }
}

pub const BROADCAST: OpSchema = OpSchema::new(
    Broadcast::NAME,
    &[Key::X, Key::required("shape", KeyKind::PerAxis)],
    |batch, keys| batch.broadcast(keys.x(), keys.ints("shape")),
);
