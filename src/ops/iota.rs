use super::coefficients::Types;
use super::prelude::*;

impl Batch {
    /// A dense tensor in which each element is its own coordinate along `axis`, as i32, u32, i64 or f32.
    ///
    /// It takes no memory unless it is stored. For a size that follows a length, [`shorten`](Self::shorten) it.
    ///
    /// ```
    /// # use restride::DType;
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let y = batch.iota(DType::I32, [2, 3], 1)?;
    /// let y = batch.download(y)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(y)?, [0, 1, 2, 0, 1, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[doc(alias = "arange")]
    pub fn iota(&mut self, dtype: DType, shape: impl AsRef<[usize]>, axis: i64) -> Result<Value> {
        self.add(Iota { dtype, shape: shape.as_ref().to_vec(), axis }, [])
    }
}

pub struct Iota {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub axis: i64,
}

const COUNTED: Types =
    Types(&[DType::I32, DType::U32, DType::I64, DType::F32], "i32, u32, i64 or f32");

impl Op for Iota {
    const NAME: &str = "iota";

    fn lower(&self, builder: &mut Builder, _: &[NodeId]) -> Result<NodeId, Fault> {
        COUNTED.check("dtype", self.dtype)?;
        let spec = Spec::new(self.dtype, self.shape.clone(), Layout::Dense)?;
        let axis = axes::axis(self.axis, spec.rank())?;
        Fault::check_count("positions along the axis", spec.shape[axis] as u64, 1 << 31)?;
        let stage = Stage::coordinate(spec.shape.iter().map(|&length| length as i64), axis);
        builder.push(spec, NodeKind::Addresses(stage))
    }
}

pub const IOTA: OpSchema = OpSchema::new(
    Iota::NAME,
    &[
        Key::required("shape", KeyKind::Shape),
        Key::optional("axis", KeyKind::Axis),
        Key::optional("dtype", KeyKind::DType),
    ],
    |batch, keys| {
        let dtype = keys.dtype("dtype").unwrap_or(DType::I32);
        batch.iota(dtype, keys.shape("shape"), keys.int("axis"))
    },
);
