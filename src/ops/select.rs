//! `where`, and `triangle`, whose condition is an element's place.

use super::coefficients::{require_spread, spread};
use super::prelude::*;
use crate::graph::{Masking, Spread};
use crate::map::MaskRule;

/// The options of [`Batch::triangle`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TriangleOptions<'a> {
    diagonal: i64,
    diagonal_at: Option<Operand<'a>>,
    upper: bool,
    value: Scalar,
}

impl Default for TriangleOptions<'_> {
    fn default() -> Self {
        Self { diagonal: 0, diagonal_at: None, upper: false, value: 0.into() }
    }
}

impl<'a> TriangleOptions<'a> {
    /// Keeps what lies on and below the main diagonal, and makes the rest 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The last diagonal that is kept: 1 is the one above the main, and -1 the one below.
    pub fn diagonal(self, diagonal: i64) -> Self {
        Self { diagonal, diagonal_at: None, ..self }
    }

    /// The same, read on the device from an integer operand of one element. For a causal mask after some past tokens,
    /// give their [`extents`](Batch::extents).
    pub fn diagonal_at(self, diagonal: impl Into<Operand<'a>>) -> Self {
        Self { diagonal_at: Some(diagonal.into()), ..self }
    }

    /// Keeps what lies on and above the diagonal instead.
    pub fn upper(self, upper: bool) -> Self {
        Self { upper, ..self }
    }

    /// What the other elements become.
    pub fn value(self, value: impl Into<Scalar>) -> Self {
        Self { value: value.into(), ..self }
    }
}

impl Batch {
    /// `x` where the bool `condition` holds, and `y` elsewhere, as `numpy.where` gives. The three broadcast together. Plan
    /// files and errors call it `where`.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let (x, y) = (gpu.upload(&[1, 2, 3, 4], [2, 2])?, gpu.upload(&[8, 9], [2, 1])?);
    /// let condition = gpu.upload(&[true, false], [2])?;
    /// let mut batch = gpu.batch();
    /// let (either, masked) = (batch.select(&condition, &x, &y)?, batch.select_or(&condition, &x, -1)?);
    /// let (either, masked) = (batch.download(either)?, batch.download(masked)?);
    /// let run = batch.submit()?;
    /// assert_eq!((run.to_vec::<i32>(either)?, run.to_vec::<i32>(masked)?), (vec![1, 8, 3, 9], vec![1, -1, 3, -1]));
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[doc(alias = "where")]
    pub fn select<'a>(
        &mut self,
        condition: impl Into<Operand<'a>>,
        x: impl Into<Operand<'a>>,
        y: impl Into<Operand<'a>>,
    ) -> Result<Value> {
        self.add(Where { value: 0.into() }, [condition.into(), x.into(), y.into()])
    }

    /// [`select`](Self::select) with a number in place of `y`.
    #[doc(alias = "masked_fill")]
    pub fn select_or<'a>(
        &mut self,
        condition: impl Into<Operand<'a>>,
        x: impl Into<Operand<'a>>,
        value: impl Into<Scalar>,
    ) -> Result<Value> {
        self.add(Where { value: value.into() }, [condition.into(), x.into()])
    }

    /// The lower or upper triangle of the last two axes of `x`, with a value elsewhere.
    ///
    /// ```
    /// # use restride::{DType, Layout, TriangleOptions};
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let ones = batch.full(DType::I32, [2, 3], Layout::Dense, 1)?;
    /// let mask = batch.triangle(ones, TriangleOptions::new().diagonal(1).value(-9))?;
    /// let mask = batch.download(mask)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(mask)?, [1, 1, -9, 1, 1, 1]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[doc(alias("tril", "triu"))]
    pub fn triangle<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        options: TriangleOptions<'a>,
    ) -> Result<Value> {
        let TriangleOptions { diagonal, diagonal_at, upper, value } = options;
        Ok(self.add_any(
            Triangle { diagonal, upper, value },
            [x.into()].into_iter().chain(diagonal_at),
        )?[0])
    }
}

struct Where {
    value: Scalar,
}

/// Along each axis, the extent of the first operand for which `stretches` does not hold there, or else of any.
fn broadcast<T: Clone>(operands: &[Vec<T>], stretches: impl Fn(usize, usize) -> bool) -> Vec<T> {
    let rank = operands.iter().map(Vec::len).max().unwrap_or(0);
    let along = |from_end: usize| {
        let all = operands
            .iter()
            .enumerate()
            .filter_map(|(at, own)| Some((at, own.len().checked_sub(from_end)?)));
        all.min_by_key(|&(at, axis)| stretches(at, axis))
            .map(|(at, axis)| operands[at][axis].clone())
    };
    (1..=rank).rev().filter_map(along).collect()
}

impl Op for Where {
    const NAME: &str = "where";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (condition, x) = (operands[0], builder.data(operands[1])?.clone());
        Fault::check_type("condition", builder.spec(condition).dtype, DType::Bool)?;
        let shapes = Vec::from_iter(operands.iter().map(|&id| builder.spec(id).shape.clone()));
        let spec = x.with_shape(broadcast(&shapes, |at, axis| shapes[at][axis] == 1))?;
        spec.check_size(builder.limits.max_tensor_bytes)?;
        let spread = |name, id| Ok::<_, Fault>(*spread(builder, (name, id), &spec.shape, None)?);
        let other = operands.get(2).copied();
        other.map_or(Ok(()), |y| Fault::check_type("y", builder.spec(y).dtype, x.dtype))?;
        let masking = Masking {
            x: spread("x", operands[1])?,
            other: other.map(|y| spread("y", y)).transpose()?,
            condition: spread("condition", condition)?,
            rule: MaskRule::keeping(true, self.value.pattern(x.dtype)?),
        };
        builder.push(spec, NodeKind::Mask(Box::new(masking)))
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, all) = (
            self.lower(builder, operands)?,
            Vec::from_iter(operands.iter().map(|&id| builder.extents(id))),
        );
        let is_one = |at: usize, axis: usize| builder.spec(operands[at]).shape[axis] == 1;
        let varies = |at: usize, axis: usize| all[at][axis].fixed().is_none();
        // An axis of at most one that follows a length decides only where no other is longer.
        let longest = broadcast(&all, is_one);
        let shortened = broadcast(&all, |at, axis| is_one(at, axis) && !varies(at, axis));
        let whole = builder.spec(y).shape.clone();
        let extents = Vec::from_iter(
            (0..whole.len())
                .map(|at| if whole[at] == 1 { &shortened } else { &longest }[at].clone()),
        );
        operands.iter().for_each(|&id| require_spread(builder, id, &extents));
        builder.set_extents(y, extents)
    }
}

struct Triangle {
    diagonal: i64,
    upper: bool,
    value: Scalar,
}

impl Op for Triangle {
    const NAME: &str = "triangle";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, spec) = (operands[0], builder.data(operands[0])?.clone());
        Fault::check_same_rank("x", spec.rank(), spec.rank().max(2))?;
        let [rows, columns] = [2, 1].map(|from_end| spec.shape[spec.rank() - from_end]);
        Fault::check_count(
            "rows and columns",
            rows.saturating_add(columns) as u64,
            i32::MAX as u64,
        )?;
        let mut other = None;
        if let Some(&diagonal) = operands.get(1) {
            let own = builder.spec(diagonal).clone();
            Fault::check_indices(own.dtype)?;
            Fault::check_length("diagonal", own.len(), 1)?;
            let scalar = builder.in_order(diagonal, own.with_shape(Vec::new())?)?;
            other = Some(*spread(builder, ("diagonal", scalar), &spec.shape, None)?);
        }

        let main_diagonal = rows.saturating_sub(1) as i32;
        let mut diagonals =
            Stage::coordinate(spec.shape.iter().map(|&length| length as i64), spec.rank() - 1);
        (diagonals.offset, diagonals.axes[spec.rank() - 2].stride) =
            (main_diagonal.into(), Stride::of(-1));
        let places = Spec::new(DType::U32, spec.shape.clone(), Layout::Dense)?;
        let places = builder.graph.push(places, NodeKind::Addresses(diagonals));
        let rule = MaskRule {
            origin: main_diagonal,
            limit: self.diagonal.clamp((-i32::MAX).into(), i32::MAX.into()) as i32,
            keeps_above: self.upper,
            value: self.value.pattern(spec.dtype)?,
        };
        let [x, condition] = [x, places].map(|id| Spread { id, stages: Vec::new() });
        builder.push(spec, NodeKind::Mask(Box::new(Masking { x, condition, other, rule })))
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        for &diagonal in &operands[1..] {
            builder.require_equal(&Expr::product(&builder.extents(diagonal)), 1);
        }
        builder.set_extents(y, builder.extents(operands[0]))
    }
}

pub const WHERE: OpSchema = OpSchema::new(
    Where::NAME,
    &[
        Key::X,
        Key::required("condition", KeyKind::Condition),
        Key::optional("y", KeyKind::Operand),
        Key::VALUE,
    ],
    |batch, keys| match (keys.operands("y"), keys.has("value")) {
        (&[y], false) => batch.select(keys.operand("condition"), keys.x(), y),
        ([], _) => batch.select_or(
            keys.operand("condition"),
            keys.x(),
            keys.scalar("value", batch.dtype(keys.x())?)?,
        ),
        _ => Err(keys.conflict("give `y` or `value`, not both")),
    },
);

pub const TRIANGLE: OpSchema = OpSchema::new(
    Triangle::NAME,
    &[
        Key::X,
        Key::optional("diagonal", KeyKind::IntOrIndex),
        Key::optional("upper", KeyKind::Flag),
        Key::VALUE,
    ],
    |batch, keys| {
        let value = keys.scalar("value", batch.dtype(keys.x())?)?;
        let options = TriangleOptions::new()
            .diagonal(keys.int("diagonal"))
            .upper(keys.flag("upper"))
            .value(value);
        batch.triangle(
            keys.x(),
            keys.operands("diagonal").iter().fold(options, |own, &at| own.diagonal_at(at)),
        )
    },
);
