use std::sync::OnceLock;

use super::coefficients::Types;
use super::prelude::*;
use super::whole_lines::{check_line, in_layout, max_line, swapped};
use crate::graph::{Routine, Scan};

impl Batch {
    /// The running sums of an i32, u32 or i64 `x` along `axis`. They wrap.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let lengths = gpu.upload(&[3, 1, 4], [3])?;
    /// let mut batch = gpu.batch();
    /// let (ends, starts) = (batch.cumsum(&lengths, -1)?, batch.cumsum_exclusive(&lengths, -1)?);
    /// let (ends, starts) = (batch.download(ends)?, batch.download(starts)?);
    /// let run = batch.submit()?;
    /// assert_eq!((run.to_vec::<i32>(ends)?, run.to_vec::<i32>(starts)?), (vec![3, 4, 8], vec![0, 3, 4]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn cumsum<'a>(&mut self, x: impl Into<Operand<'a>>, axis: i64) -> Result<Value> {
        self.add(Cumsum::new(axis, false), [x.into()])
    }

    /// [`cumsum`](Self::cumsum) where each sum leaves out its own element.
    pub fn cumsum_exclusive<'a>(&mut self, x: impl Into<Operand<'a>>, axis: i64) -> Result<Value> {
        self.add(Cumsum::new(axis, true), [x.into()])
    }
}

struct Cumsum {
    axis: i64,
    is_exclusive: bool,
    /// Whether lines reach across more than a binding, and must be made contiguous. That is decided at the bounds.
    transposes: OnceLock<bool>,
}

impl Cumsum {
    fn new(axis: i64, is_exclusive: bool) -> Self {
        Self { axis, is_exclusive, transposes: OnceLock::new() }
    }
}

const SUMMED: Types = Types(&[DType::I32, DType::U32, DType::I64], "i32, u32 or i64");

impl Op for Cumsum {
    const NAME: &str = "cumsum";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let spec = builder.data(operands[0])?.clone();
        SUMMED.check("x", spec.dtype)?;
        let (axis, bytes) = (axes::axis(self.axis, spec.rank())?, spec.dtype.bytes());
        let size =
            |axes: &[usize]| if spec.is_empty() { 0 } else { axes.iter().product::<usize>() };
        let (reach, last) = (size(&spec.shape[axis..]), spec.rank() - 1);
        let along = if *self.transposes.get_or_init(|| reach > max_line(builder, bytes)) {
            last
        } else {
            axis
        };
        let to_and_fro = if along == axis { last } else { axis };
        if along != last {
            check_line(builder, "elements from the axis on", reach, bytes)?;
        }
        let x = swapped(builder, operands[0], to_and_fro)?;
        let x = in_layout(builder, x, Layout::Dense)?;
        let dense = builder.spec(x).clone();
        let [outer, length, inner] =
            [&dense.shape[..along], &dense.shape[along..=along], &dense.shape[along + 1..]]
                .map(|axes| size(axes) as i64);
        let scan =
            Routine::Scan(Scan { outer, length, inner, bytes, is_exclusive: self.is_exclusive });
        let [y] = builder.call(scan, &[x], [dense])?;
        let y = swapped(builder, y, to_and_fro)?;
        in_layout(builder, y, spec.layout)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        builder.waste_dead_part(operands[0]);
        builder.live_part(y, builder.extents(operands[0]))
    }
}

pub const CUMSUM: OpSchema = OpSchema::new(
    Cumsum::NAME,
    &[Key::X, Key::optional("axis", KeyKind::Axis), Key::optional("exclusive", KeyKind::Flag)],
    |batch, keys| {
        batch.add(Cumsum::new(keys.axis_or_last("axis"), keys.flag("exclusive")), [keys.x()])
    },
);
