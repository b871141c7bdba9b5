use super::Builder;
use crate::map::Stage;
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// `x`, stretched to `shape` along axes of length 1 and new leading ones, as `numpy.broadcast_to` does.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.broadcast(&x, &[1, 2, 3])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 1, 1, 2, 2, 2]);
    /// # Ok(()) }
    /// ```
    pub fn broadcast<'a>(&mut self, x: impl Into<Operand<'a>>, shape: &[i64]) -> Result<Value> {
        let shape = shape.to_vec();
        self.op("broadcast", [x.into()], move |builder, [x]| builder.broadcast(x, &shape))
    }
}

impl Builder {
    pub fn broadcast(&mut self, x: Id, shape: &[i64]) -> Result<Id, Fault> {
        let from = self.spec(x).shape.clone();
        let to = shape
            .iter()
            .map(|&length| Fault::at_least("shape", length, 0))
            .collect::<Result<Vec<_>, _>>()?;
        let stretches = |(&from, &to): (&usize, &usize)| from == to || from == 1;
        if from.len() > to.len() || !from.iter().rev().zip(to.iter().rev()).all(stretches) {
            return Err(Fault::BadBroadcast { from, to });
        }
        self.rearrange(x, to.clone(), |stage| {
            *stage = Stage::dense(&[vec![1; to.len() - from.len()], from].concat());
            for (axis, &extent) in shape.iter().enumerate() {
                stage.sample(axis, 0, (stage.axes[axis].extent == extent).into(), extent);
            }
        })
    }
}
