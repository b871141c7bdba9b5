use super::prelude::*;
use crate::graph::LiveBox;

impl Batch {
    /// The elements of `x`, in row-major order, with another shape.
    ///
    /// One length may be -1 and is then inferred, but not beside a 0. A packed tensor stays packed.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// // Two texels that hold [[0, 1], [2, 3], [4, 5], [6, 7]].
    /// let x = gpu.upload_packed(&[0, 1, 2, 3, 4, 5, 6, 7], [4, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.reshape(&x, &[2, -1])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.shape(), [2, 4]);
    /// assert_eq!(y.to_vec::<i32>()?, [0, 1, 4, 5, 2, 3, 6, 7]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn reshape<'a>(&mut self, x: impl Into<Operand<'a>>, shape: &[i64]) -> Result<Value> {
        self.reshape_varying(x, shape.iter().copied())
    }

    /// [`reshape`](Self::reshape) to a shape as [`Tensor::shape`](crate::Tensor::shape) gives it.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let (x, like) = (gpu.upload(&[1, 2, 3, 4], [4])?, gpu.upload(&[0; 4], [2, 2])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.reshape_to(&x, like.shape())?;
    /// assert_eq!(batch.shape(y)?, [2, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn reshape_to<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Value> {
        self.reshape_varying(x, shape.as_ref())
    }

    /// [`reshape`](Self::reshape) to a shape that may follow [`Length`](crate::Length)s. Where just one
    /// axis varies, a plain reshape with -1 does too.
    pub fn reshape_varying<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        shape: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Result<Value> {
        self.add(Reshape { shape: Extent::collect(shape) }, [x.into()])
    }
}

pub struct Reshape {
    pub shape: Vec<Extent>,
}

impl Op for Reshape {
    const NAME: &str = "reshape";

    fn extents(&self) -> &[Extent] {
        &self.shape
    }

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let x = operands[0];
        let shape = self.shape.iter().map(|&extent| builder.extent(extent));
        let shape = shape.collect::<Result<Vec<_>, _>>()?;
        let spec = builder.data(x)?;
        let refuse =
            |reason| Fault::BadReshape { from: spec.shape.clone(), to: shape.to_vec(), reason };
        let known =
            shape.iter().map(|&length| if length == -1 { Some(1) } else { length.try_into().ok() });
        let known = known.collect::<Option<_>>().ok_or_else(|| refuse("a length is below -1"))?;
        let mut result = spec.with_shape(known)?;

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
        builder.in_order(x, result)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, y) = (operands[0], self.lower(builder, operands)?);
        let (spec, from) = (builder.spec(y).clone(), builder.extents(x));
        let mut to =
            self.shape.iter().map(|&extent| builder.expr(extent)).collect::<Result<Vec<_>, _>>()?;
        if let Some(axis) = to.iter().position(|extent| extent.fixed() == Some(-1)) {
            to[axis] = 1.into();
            // The device cannot refuse a run, and there an empty value stays empty.
            to.iter()
                .filter(|own| !own.is_on_device())
                .for_each(|own| builder.require_order(1, own));
            to[axis] = Expr::ratio(&from, &to);
        }
        if LiveBox::new(&to, &spec.shape) == builder.live_box(x) {
            builder.share_compacted(x, y);
            return builder.set_extents(y, to);
        }
        builder.require_equal(&Expr::product(&from), Expr::product(&to));
        let flat = builder.compact(x)?;
        builder.expand(flat, spec, to)
    }
}

pub const RESHAPE: OpSchema = OpSchema::new(
    Reshape::NAME,
    &[Key::X, Key::required("shape", KeyKind::PerAxis)],
    |batch, keys| batch.reshape(keys.x(), keys.ints("shape")),
);
