use super::{Builder, length};
use crate::plan::{Id, Kind};
use crate::{Batch, Extent, Fault, Operand, Result, Value};

impl Batch {
    /// The elements of `x`, in row-major order, with another shape.
    ///
    /// One length may be -1 and is then inferred, but not beside a 0. A packed tensor stays packed.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// // Two texels that hold [[0, 1], [2, 3], [4, 5], [6, 7]].
    /// let x = gpu.upload_packed(&[0, 1, 2, 3, 4, 5, 6, 7], [4, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.reshape(&x, &[2, -1])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.shape(), [2, 4]);
    /// assert_eq!(y.to_vec::<i32>()?, [0, 1, 4, 5, 2, 3, 6, 7]);
    /// # Ok(()) }
    /// ```
    pub fn reshape<'a>(&mut self, x: impl Into<Operand<'a>>, shape: &[i64]) -> Result<Value> {
        self.reshape_varying(x, shape.iter().copied())
    }

    /// [`reshape`](Self::reshape) to a shape that may follow [`Length`](crate::Length)s. Where just one
    /// axis varies, a plain reshape with -1 does too.
    pub fn reshape_varying<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        shape: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Result<Value> {
        let shape = length::collect(shape);
        self.op("reshape", [x.into()], move |builder, [x]| {
            builder.reshape(x, &builder.extents(&shape)?)
        })
    }
}

impl Builder {
    pub fn reshape(&mut self, x: Id, shape: &[i64]) -> Result<Id, Fault> {
        let spec = self.data(x)?;
        let refuse =
            |reason| Fault::BadReshape { from: spec.shape.clone(), to: shape.to_vec(), reason };
        let known =
            shape.iter().map(|&length| if length == -1 { Some(1) } else { length.try_into().ok() });
        let mut result = spec.with_shape(
            known.collect::<Option<_>>().ok_or_else(|| refuse("a length is below -1"))?,
        )?;

        let mut unknown = (0..shape.len()).filter(|&axis| shape[axis] == -1);
        match (unknown.next(), unknown.next()) {
            (None, _) => {}
            (_, Some(_)) => return Err(refuse("only one length may be -1")),
            _ if result.is_empty() => return Err(refuse("-1 cannot be inferred beside a 0")),
            (Some(axis), None) => result.shape[axis] = spec.len() / result.len(),
        }
        if result.len() != spec.len() {
            return Err(refuse("the numbers of elements differ"));
        }
        self.push(result, Kind::Move { x, stage: None })
    }
}
