//! Lengths that are read from tensors, and tensors that hold lengths.

use super::indexed::{GatherOptions, check_indices};
use super::prelude::*;
use super::whole_lines::check_line;
use crate::graph::{Length, LengthLoad, Routine};

/// One workgroup reads them all.
const MAX_LENGTHS: u64 = 4096;

impl Batch {
    /// A [`Length`] from 0 to `bound` that each run reads from the one element of an integer tensor or value. The host
    /// never waits for it: the device's work follows it by itself, and so do a kernel's grid and results.
    ///
    /// A value out of range is clamped, and with [`Bounds::Error`] also reported. With [`Bounds::Skip`] it counts as 0.
    /// `docs/inference.md` lists the few ops that cannot follow such a length.
    ///
    /// ```
    /// # use restride::Bounds;
    /// # let gpu = restride::Context::new()?;
    /// let (drafted, accepted) = (gpu.upload(&[7, 8, 9, 10], [4])?, gpu.upload(&[3], [1])?);
    /// let mut batch = gpu.batch();
    /// let accepted = batch.device_length(&accepted, 4, Bounds::Clamp)?;
    /// let y = batch.shorten(&drafted, 0, accepted)?;
    /// let y = batch.download(y)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(y)?, [7, 8, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn device_length<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        bound: usize,
        bounds: Bounds,
    ) -> Result<Length> {
        let x = x.into();
        let count = self.shape(x)?.iter().product();
        Fault::check_length("x", count, 1).map_err(|fault| fault.in_op(LOAD))?;
        Ok(self.device_lengths(x, bound, bounds)?[0])
    }

    /// [`device_length`](Self::device_length) for each element in row-major order, of up to 4,096. One dispatch reads them all.
    pub fn device_lengths<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        bound: usize,
        bounds: Bounds,
    ) -> Result<Vec<Length>> {
        let x = self.operand(LOAD, x.into())?;
        self.tape.add_load(x, (bound, bounds != Bounds::Skip), |load| LoadLengths { load, bounds })
    }

    /// Each run's values of `extents`, as a u32 value of rank 1.
    ///
    /// A kernel that [reads](crate::Call::read) its extents from this, rather than from push constants, can follow a length
    /// on the device, and is never recorded again for a new length. It also serves as a start or as indices.
    ///
    /// ```
    /// # use restride::Arguments;
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let tokens = batch.length(1024);
    /// let y = batch.extents([tokens.into(), tokens.scaled(1, 16)])?;
    /// let y = batch.download(y)?;
    /// let run = batch.prepare()?.run_with(&Arguments::new().length(tokens, 40))?;
    /// assert_eq!(run.to_vec::<u32>(y)?, [40, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn extents(
        &mut self,
        extents: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Result<Value> {
        self.add(ListExtents(Extent::collect(extents)), [])
    }
}

const LOAD: &str = "device_length";

struct LoadLengths {
    load: LengthLoad,
    bounds: Bounds,
}

impl AnyOp for LoadLengths {
    fn name(&self) -> &'static str {
        LOAD
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, LengthLoad { count, bound, dtype, .. }) = (operands[0], self.load);
        Fault::check_count("lengths", count as u64, MAX_LENGTHS)?;
        check_line(builder, "lengths", count, dtype.bytes())?;
        Fault::check_count("positions of a bound", bound as u64, i32::MAX as u64 - 1)?;
        Fault::check_length("x", builder.spec(x).len(), count)?;
        let flat = Spec::new(dtype, vec![count], Layout::Dense)?;
        let x = builder.in_order(x, flat)?;
        let indexing = GatherOptions::new().indexing(
            vec![IndexedAxis::of_indices(&[count], 0)],
            vec![(0, bound + 1)],
            None,
        );
        check_indices(builder, x, &indexing, self.bounds)?;
        builder.call(Routine::LoadLengths(self.load), &[x], []).map(Vec::from)
    }
}

struct ListExtents(Vec<Extent>);

impl Op for ListExtents {
    const NAME: &str = "extents";

    fn extents(&self) -> &[Extent] {
        &self.0
    }

    fn lower(&self, builder: &mut Builder, _: &[NodeId]) -> Result<NodeId, Fault> {
        Fault::check_count("extents", self.0.len() as u64, MAX_LENGTHS)?;
        let mut words = Vec::new();
        for &extent in &self.0 {
            builder.word("extents", extent, u32::MAX)?;
            words.push(builder.within(builder.expr(extent)?, u32::MAX.into())?);
        }
        let (spec, is_on_device) = (
            Spec::new(DType::U32, vec![words.len()], Layout::Dense)?,
            words.iter().any(Expr::is_on_device),
        );
        let x = builder.push(spec.clone(), NodeKind::Extents(words))?;
        if is_on_device { Ok(x) } else { builder.push(spec, NodeKind::Upload { x }) }
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}
