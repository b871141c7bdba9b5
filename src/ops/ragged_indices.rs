use super::live_axis::{Remap, remap};
use super::prelude::*;
use super::whole_lines::{check_line, in_layout};
use crate::graph::{Ragged, Routine};

impl Batch {
    /// Where each of `total` packed positions lies, for sequences that begin at the integer `offsets`, of shape `[n + 1]`.
    ///
    /// The result is i32 `[total, 2]`: for position `t`, the `s` with `offsets[s] <= t < offsets[s + 1]` and
    /// `t - offsets[s]`, or two -1. With [`gather_nd`](Self::gather_nd) it packs padded sequences, and with
    /// [`scatter_nd`](Self::scatter_nd) it unpacks them. Offsets that descend give unspecified pairs.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let (padded, offsets) = (gpu.upload(&[1, 0, 0, 2, 3, 4], [2, 3])?, gpu.upload(&[0, 1, 4], [3])?);
    /// let mut batch = gpu.batch();
    /// let places = batch.ragged_indices(&offsets, 4)?;
    /// let packed = batch.gather_nd(&padded, places)?;
    /// let packed = batch.download(packed)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(packed)?, [1, 2, 3, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn ragged_indices<'a>(
        &mut self,
        offsets: impl Into<Operand<'a>>,
        total: impl Into<Extent>,
    ) -> Result<Value> {
        self.add(RaggedIndices { total: total.into() }, [offsets.into()])
    }
}

struct RaggedIndices {
    total: Extent,
}

impl Op for RaggedIndices {
    const NAME: &str = "ragged_indices";

    fn extents(&self) -> &[Extent] {
        std::slice::from_ref(&self.total)
    }

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (spec, total) =
            (builder.spec(operands[0]).clone(), builder.count("total", self.total)?);
        Fault::check_indices(spec.dtype)?;
        Fault::check_same_rank("x", spec.rank(), 1)?;
        Fault::check_length("x", spec.len(), spec.len().max(1))?;
        check_line(builder, "offsets", spec.len(), spec.dtype.bytes())?;
        check_line(builder, "positions", total, 8)?;
        let offsets = in_layout(builder, operands[0], Layout::Dense)?;
        let ragged = Ragged { offsets: spec.len() as i64, total: total as i64, dtype: spec.dtype };
        let [y] = builder.call(
            Routine::Ragged(ragged),
            &[offsets],
            [Spec::new(DType::I32, vec![total, 2], Layout::Dense)?],
        )?;
        in_layout(builder, y, spec.layout)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let mut offsets = operands[0];
        if builder.is_live(offsets) {
            // Repeating the last live offset adds only empty sequences.
            let own = Remap::of(builder, offsets, 0);
            builder.require_order(1, &own.live);
            offsets = remap(
                builder,
                offsets,
                Remap { live: (own.whole as i64).into(), mode: BorderMode::Edge, ..own },
            )?;
        }
        let y = self.lower(builder, &[offsets])?;
        let y = builder.live_part(y, vec![builder.expr(self.total)?, 2.into()])?;
        builder.waste_dead_part(y);
        Ok(y)
    }
}

pub const RAGGED_INDICES: OpSchema = OpSchema::new(
    RaggedIndices::NAME,
    &[Key::X, Key::required("total", KeyKind::Int)],
    |batch, keys| batch.ragged_indices(keys.x(), keys.int("total")),
);
