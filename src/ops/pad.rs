use super::{Builder, narrow_shape};
use crate::map::BorderMode;
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Scalar, Value};

impl Batch {
    /// `x` inside a border of `value`. `paddings` has a `(before, after)` for each axis; a negative
    /// one crops.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1u8, 2], [1, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.pad(&x, &[(0, 1), (1, 0)], 9)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<u8>()?, [9, 1, 2, 9, 9, 9]);
    /// # Ok(()) }
    /// ```
    pub fn pad<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        paddings: &[(i64, i64)],
        value: impl Into<Scalar>,
    ) -> Result<Value> {
        self.op("pad", [x.into()], |builder, [x]| builder.pad(x, paddings, value.into()))
    }
}

impl Builder {
    pub fn pad(&mut self, x: Id, paddings: &[(i64, i64)], value: Scalar) -> Result<Id, Fault> {
        let spec = self.spec(x);
        Fault::check_length("paddings", paddings.len(), spec.rank())?;
        let fill = value.pattern(spec.dtype)?;
        let padded = |(axis, (&length, &(before, after))): (usize, (&usize, &(i64, i64)))| {
            let padded = length as i128 + i128::from(before) + i128::from(after);
            u128::try_from(padded).map_err(|_| Fault::BadPadding { axis, length, before, after })
        };
        let shape = narrow_shape(
            spec.shape.iter().zip(paddings).enumerate().map(padded).collect::<Result<_, _>>()?,
        )?;
        self.rearrange(x, shape.clone(), |stage| {
            stage.fill = fill;
            for (axis, (&extent, &(before, _))) in shape.iter().zip(paddings).enumerate() {
                // Further out than this, the source misses the result just the same.
                let before = before.clamp(-stage.axes[axis].extent, extent as i64);
                stage.surround(axis, before, extent as i64, BorderMode::Constant);
            }
        })
    }
}
