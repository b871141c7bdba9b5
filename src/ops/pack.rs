use super::prelude::*;

impl Batch {
    /// The values of `x` in [`Layout::Packed`], whichever layout it has.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.pack(&x)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 4, 5, 3, 0, 6, 0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn pack<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Value> {
        self.add(Pack, [x.into()])
    }

    /// The values of `x` in [`Layout::Dense`], whichever layout it has.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload_packed(&[1, 2, 4, 5, 3, 0, 6, 0], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.unpack(&x)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn unpack<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Value> {
        self.add(Unpack, [x.into()])
    }
}

pub struct Pack;

impl Op for Pack {
    const NAME: &str = "pack";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        relayout(builder, operands[0], Layout::Packed)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        builder.set_extents(y, builder.extents(operands[0]))
    }
}

pub struct Unpack;

impl Op for Unpack {
    const NAME: &str = "unpack";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        relayout(builder, operands[0], Layout::Dense)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        builder.set_extents(y, builder.extents(operands[0]))
    }
}

/// A layout matters only where a value meets memory, so this adds no stage.
fn relayout(builder: &mut Builder, x: NodeId, layout: Layout) -> Result<NodeId, Fault> {
    builder.in_order(x, builder.spec(x).with_layout(layout))
}

pub const PACK: OpSchema = OpSchema::new(Pack::NAME, &[Key::X], |batch, keys| batch.pack(keys.x()));
pub const UNPACK: OpSchema =
    OpSchema::new(Unpack::NAME, &[Key::X], |batch, keys| batch.unpack(keys.x()));
