use super::prelude::*;

impl Batch {
    /// The values of `x` as `dtype`, from any type to any. A cast to the same type changes nothing.
    ///
    /// - To a float, it rounds once to nearest even, keeps subnormals, and turns a NaN into some NaN. It overflows to
    ///   infinity, but an fp8 saturates.
    /// - From an integer to an integer, it wraps.
    /// - From a float to an integer, it rounds toward zero and saturates, and a NaN becomes 0.
    /// - To `bool`, it tells whether the value is not zero.
    ///
    /// ```
    /// # use restride::DType;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0u8, 255], [2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.cast(&x, DType::F32)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<f32>()?, [0.0, 255.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn cast<'a>(&mut self, x: impl Into<Operand<'a>>, dtype: DType) -> Result<Value> {
        self.add(Cast { to: dtype }, [x.into()])
    }
}

pub struct Cast {
    pub to: DType,
}

impl Op for Cast {
    const NAME: &str = "cast";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        use DType::{BF16, F16, F32, I8, U8};
        let x = operands[0];
        let spec = builder.data(x)?;
        let kind = match (spec.dtype, self.to) {
            (from, to) if from == to => NodeKind::Rearrange { x, stage: None },
            (F32 | F16 | BF16 | U8 | I8, F32 | F16 | BF16) => NodeKind::Cast { x },
            _ => NodeKind::Convert { x, coefficients: [None, None], formula: Formula::CAST },
        };
        builder.push(Spec { dtype: self.to, ..spec.clone() }, kind)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        builder.set_extents(y, builder.extents(operands[0]))
    }
}

pub const CAST: OpSchema =
    OpSchema::new(Cast::NAME, &[Key::X, Key::required("dtype", KeyKind::DType)], |batch, keys| {
        batch.cast(keys.x(), keys.dtype("dtype").unwrap_or(DType::F32))
    });
