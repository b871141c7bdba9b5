//! `group_by`, and `compress`, which is a gather by the one group of positions where a condition holds.

use super::cast::Cast;
use super::indexed::{GatherOptions, push_gather};
use super::live_axis::by_list;
use super::pad::Pad;
use super::prelude::*;
use super::whole_lines::{check_line, in_layout, with_dead_part};
use crate::graph::{ENTRY_BYTES, Grouping, Routine};

impl Batch {
    /// Sorts the positions of `x`, integer keys of shape `[n]`, by their keys. Gives i32 `order` of shape `[n]` and
    /// `offsets` of shape `[groups + 1]`.
    ///
    /// `order[offsets[g]..offsets[g + 1]]` lists where `x` is `g`, ascending. Keys out of range are left out, and `order`
    /// ends in as many -1. The offsets can be [lengths](Self::device_lengths).
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let experts = gpu.upload(&[2, 0, 7, 2], [4])?;
    /// let mut batch = gpu.batch();
    /// let (order, offsets) = batch.group_by(&experts, 3)?;
    /// let (order, offsets) = (batch.download(order)?, batch.download(offsets)?);
    /// let run = batch.submit()?;
    /// assert_eq!((run.to_vec::<i32>(order)?, run.to_vec::<i32>(offsets)?), (vec![1, 0, 3, -1], vec![0, 1, 1, 3]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn group_by<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        groups: i64,
    ) -> Result<(Value, Value)> {
        self.add_any(GroupBy { groups }, [x.into()]).map(|both| (both[0], both[1]))
    }

    /// The slices of `x` along `axis` for which the bool `condition` holds, in order, followed by `value` up to the shape of
    /// `x`; and their count, as i32 of shape `[1]`. The count can be a [length](Self::device_length).
    ///
    /// ```
    /// # use restride::Bounds;
    /// # let gpu = restride::Context::new()?;
    /// let (x, kept) = (gpu.upload(&[5, 6, 7, 8], [4])?, gpu.upload(&[false, true, false, true], [4])?);
    /// let mut batch = gpu.batch();
    /// let (padded, count) = batch.compress(&x, &kept, 0, -1)?;
    /// let count = batch.device_length(count, 4, Bounds::Clamp)?;
    /// let y = batch.shorten(padded, 0, count)?;
    /// let (padded, y) = (batch.download(padded)?, batch.download(y)?);
    /// let run = batch.submit()?;
    /// assert_eq!((run.to_vec::<i32>(padded)?, run.to_vec::<i32>(y)?), (vec![6, 8, -1, -1], vec![6, 8]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn compress<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        condition: impl Into<Operand<'a>>,
        axis: i64,
        value: impl Into<Scalar>,
    ) -> Result<(Value, Value)> {
        let op = Compress { axis, value: value.into() };
        self.add_any(op, [x.into(), condition.into()]).map(|both| (both[0], both[1]))
    }
}

/// The order of some keys, and `offsets` of their offsets.
fn group(
    builder: &mut Builder,
    keys: NodeId,
    groups: usize,
    offsets: usize,
) -> Result<[NodeId; 2], Fault> {
    let (count, dtype) = (builder.spec(keys).len(), builder.spec(keys).dtype);
    check_line(builder, "keys", count, ENTRY_BYTES)?;
    check_line(builder, "offsets", offsets, 4)?;
    let keys = in_layout(builder, keys, Layout::Dense)?;
    let [order, offsets] =
        [count, offsets].map(|length| Spec::new(DType::I32, vec![length], Layout::Dense));
    let grouping = Grouping { count: count as i64, groups: groups as i64, dtype };
    builder.call(Routine::Group(grouping), &[keys], [order?, offsets?])
}

struct GroupBy {
    groups: i64,
}

impl AnyOp for GroupBy {
    fn name(&self) -> &'static str {
        GROUP_BY.name
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (spec, groups) =
            (builder.spec(operands[0]).clone(), Fault::at_least("groups", self.groups, 0)?);
        Fault::check_indices(spec.dtype)?;
        Fault::check_same_rank("x", spec.rank(), 1)?;
        let results = group(builder, operands[0], groups, groups.saturating_add(1))?;
        results.into_iter().map(|y| in_layout(builder, y, spec.layout)).collect()
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (mut keys, extents) = (operands[0], builder.extents(operands[0]));
        builder.waste_dead_part(keys);
        // A key that is not live must be out of range, and any u8 may be a group.
        if !builder.spec(keys).dtype.is_signed_integer() {
            keys = Cast { to: DType::I64 }.follow(builder, &[keys])?;
        }
        let whole = with_dead_part(builder, keys, 0, -1)?;
        let results = self.lower_all(builder, &[whole])?;
        Ok(vec![builder.live_part(results[0], extents)?, results[1]])
    }
}

struct Compress {
    axis: i64,
    value: Scalar,
}

impl AnyOp for Compress {
    fn name(&self) -> &'static str {
        COMPRESS.name
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let ([mut x, condition], spec) =
            ([operands[0], operands[1]], builder.data(operands[0])?.clone());
        let axis = axes::axis(self.axis, spec.rank())?;
        Fault::check_type("condition", builder.spec(condition).dtype, DType::Bool)?;
        Fault::check_shape("condition", &builder.spec(condition).shape, &[spec.shape[axis]])?;
        let [order, count] = group(builder, condition, 1, 1)?;
        // The order ends in -1, which reads zeros, or else a border that has the value.
        let has_value = self.value.pattern(spec.dtype)? != 0;
        if has_value {
            let paddings = (0..spec.rank()).map(|at| (0, (at == axis).into())).collect();
            x = Pad { paddings, value: self.value }.lower(builder, &[x])?;
        }
        let indexing = by_list(
            &builder.spec(x).shape,
            axis,
            spec.shape[axis],
            GatherOptions::new().wrap_negative(has_value),
        );
        Ok(vec![
            push_gather(builder, [x, order], indexing)?,
            in_layout(builder, count, spec.layout)?,
        ])
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, extents) = (operands[0], builder.extents(operands[0]));
        builder.require_equal(
            &extents[axes::axis(self.axis, extents.len())?],
            &builder.extents(operands[1])[0],
        );
        let condition = with_dead_part(builder, operands[1], 0, false)?;
        let results = self.lower_all(builder, &[x, condition])?;
        builder.set_extents(results[0], extents).map(|_| results)
    }
}

pub const GROUP_BY: OpSchema =
    OpSchema::many("group_by", &[Key::X, Key::required("groups", KeyKind::Int)], |batch, keys| {
        batch.group_by(keys.x(), keys.int("groups")).map(|(order, offsets)| vec![order, offsets])
    });

pub const COMPRESS: OpSchema = OpSchema::many(
    "compress",
    &[
        Key::X,
        Key::required("condition", KeyKind::Condition),
        Key::optional("axis", KeyKind::Axis),
        Key::VALUE,
    ],
    |batch, keys| {
        let value = keys.scalar("value", batch.dtype(keys.x())?)?;
        batch
            .compress(keys.x(), keys.operand("condition"), keys.int("axis"), value)
            .map(|(y, count)| vec![y, count])
    },
);
