use super::prelude::*;

impl Batch {
    /// The bytes of a dense `x` as elements of `dtype`, like NumPy's `view`: the last axis grows or
    /// shrinks to suit. Neither type may be `bool`.
    ///
    /// ```
    /// # use restride::DType;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0x0201u16], [1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.bitcast(&x, DType::U8)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<u8>()?, [1, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn bitcast<'a>(&mut self, x: impl Into<Operand<'a>>, dtype: DType) -> Result<Value> {
        self.add(Bitcast { to: dtype }, [x.into()])
    }
}

pub struct Bitcast {
    to: DType,
}

impl Op for Bitcast {
    const NAME: &str = "bitcast";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, to) = (operands[0], self.to);
        let Spec { dtype: from, mut shape, layout } = builder.data(x)?.clone();
        let refuse = |reason| {
            Err(Fault::BadBitcast { shape: builder.spec(x).shape.clone(), from, to, reason })
        };
        match shape.last_mut() {
            _ if layout != Layout::Dense => return refuse("it is not dense"),
            _ if from == DType::Bool || to == DType::Bool => {
                return refuse("bool has no defined bits");
            }
            None if from.size() != to.size() => return refuse("a scalar has no axis to resize"),
            None => {}
            Some(last) if (*last * from.size()).is_multiple_of(to.size()) => {
                *last = *last * from.size() / to.size()
            }
            Some(_) => return refuse("the last axis does not hold a whole number of elements"),
        }
        builder.push(Spec::new(to, shape, layout)?, NodeKind::Bitcast { x })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        if let Some(last) = extents.last_mut() {
            *last = builder.exact_quotient(
                &(&*last * builder.spec(operands[0]).dtype.bytes()),
                self.to.bytes(),
            );
        }
        builder.set_extents(y, extents)
    }
}

pub const BITCAST: OpSchema = OpSchema::new(
    Bitcast::NAME,
    &[Key::required("x", KeyKind::Bits), Key::required("dtype", KeyKind::DType)],
    |batch, keys| batch.bitcast(keys.x(), keys.dtype("dtype").unwrap_or(DType::F32)),
);
