//! What all gathers and scatters share: their options, and lowering once their indexing is known.

use std::fmt;

use super::Builder;
use crate::map::{Axis, IndexRule, Indexing, Stage, Step};
use crate::plan::{Id, Kind, Reduction};
use crate::spec::Spec;
use crate::{DType, Fault};

/// An element's operands are counted in 32 bits, and its base may be one of them.
const MOST_SCATTER_TUPLES: u64 = u32::MAX as u64 - 1;
/// Scalar updates take no memory, so nothing else bounds the work that they stand for.
const MOST_SCATTER_UPDATES: u64 = 1 << 40;

/// What happens to an index that is out of range. Each coordinate is judged against its own axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bounds {
    /// It reads zeros, and its writes are dropped.
    #[default]
    Skip,
    /// The nearest valid coordinate is used. An empty axis has none, so there it skips.
    Clamp,
    /// Data moves as with `Skip`, and then the wait for the batch fails. Every index is checked,
    /// also where the result is empty or unused.
    Error,
}

/// How the updates that reach one element become its value.
///
/// All but `Replace` need f32, f16, bf16, i32, u32 or i64. Integers wrap; f16 and bf16 accumulate in
/// f32 and round once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// The last update in index order.
    Replace,
    /// The sum, in an order that is the same on every run.
    #[default]
    Sum,
    /// The sum over the number of operands, rounded down for integers.
    Mean,
    /// The product.
    Mul,
    /// The least, or NaN if an operand is NaN.
    Min,
    /// The greatest, or NaN if an operand is NaN.
    Max,
}

impl fmt::Display for Reduce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The options of a gather.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct GatherOptions {
    pub(super) batch_dims: i64,
    pub(super) bounds: Bounds,
    wrap_negative: bool,
}

impl GatherOptions {
    /// No batch axes, and indices that are negative or too large read zeros.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many leading axes the data and the indices share.
    pub fn batch_dims(self, batch_dims: i64) -> Self {
        Self { batch_dims, ..self }
    }

    /// What an index out of range does.
    pub fn bounds(self, bounds: Bounds) -> Self {
        Self { bounds, ..self }
    }

    /// Lets the indices `-n..=-1` count from the end, as in ONNX and NumPy.
    pub fn wrap_negative(self, wrap_negative: bool) -> Self {
        Self { wrap_negative, ..self }
    }

    pub(super) fn rule(self) -> IndexRule {
        IndexRule { wrap_negative: self.wrap_negative, clamp: self.bounds == Bounds::Clamp }
    }
}

/// The options of a scatter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ScatterOptions {
    pub(super) indexing: GatherOptions,
    reduce: Reduce,
    include_base: bool,
    unique: bool,
    unordered: bool,
}

impl ScatterOptions {
    /// Updates are **summed**, without the base, and indices out of range are dropped.
    pub fn new() -> Self {
        Self::default()
    }

    /// How updates that reach the same element combine.
    pub fn reduce(self, reduce: Reduce) -> Self {
        Self { reduce, ..self }
    }

    /// Makes the base one more operand of each element that an update reaches, as in ONNX.
    pub fn include_base(self, include_base: bool) -> Self {
        Self { include_base, ..self }
    }

    /// Promises that no two indices are the same after wrapping and clamping, which saves sorting
    /// them. If that is untrue, the elements that are reached twice are unspecified.
    pub fn unique(self, unique: bool) -> Self {
        Self { unique, ..self }
    }

    /// Permits any order of updates, so that results may differ between runs. The library may ignore this.
    pub fn unordered(self, unordered: bool) -> Self {
        Self { unordered, ..self }
    }

    /// How many leading axes the data and the indices share.
    pub fn batch_dims(self, batch_dims: i64) -> Self {
        Self { indexing: self.indexing.batch_dims(batch_dims), ..self }
    }

    /// What an index out of range does.
    pub fn bounds(self, bounds: Bounds) -> Self {
        Self { indexing: self.indexing.bounds(bounds), ..self }
    }

    /// Lets the indices `-n..=-1` count from the end, as in ONNX and NumPy.
    pub fn wrap_negative(self, wrap_negative: bool) -> Self {
        Self { indexing: self.indexing.wrap_negative(wrap_negative), ..self }
    }
}

impl From<Reduce> for ScatterOptions {
    fn from(reduce: Reduce) -> Self {
        Self::new().reduce(reduce)
    }
}

impl Builder {
    pub(super) fn gather_by(
        &mut self,
        x: Id,
        indices: Id,
        indexing: Indexing,
        bounds: Bounds,
    ) -> Result<Id, Fault> {
        self.check_indices(indices, &indexing, bounds)?;
        let spec = self.spec(x).with_shape(indexing.shape())?;
        // Every index is out of range along an empty axis.
        let kind = if self.spec(x).is_empty() {
            Kind::Constant(0)
        } else {
            Kind::Gather { x, indices, indexing }
        };
        self.push(spec, kind)
    }

    pub(super) fn scatter_by(
        &mut self,
        [base, indices, mut updates]: [Id; 3],
        indexing: Indexing,
        options: ScatterOptions,
    ) -> Result<Id, Fault> {
        self.check_indices(indices, &indexing, options.indexing.bounds)?;
        let ScatterOptions { reduce, include_base, unique, .. } = options;
        let (spec, shape) = (self.spec(base).clone(), indexing.shape());
        Fault::check_type("updates", self.spec(updates).dtype, spec.dtype)?;
        if !reduce.is_defined_for(spec.dtype) {
            return Err(Fault::BadReduction { reduce, dtype: spec.dtype });
        }
        if self.spec(updates).rank() == 0 {
            let everywhere =
                shape.iter().map(|&extent| Axis::new(extent as i64, Step::ZERO)).collect();
            let stage = Some(Stage::view(0, everywhere));
            updates = self.graph.push(
                Spec::of_operand(spec.dtype, shape, spec.layout)?,
                Kind::Move { x: updates, stage },
            );
        } else {
            Fault::check_shape("updates", &self.spec(updates).shape, &shape)?;
        }

        let count = self.spec(updates).len() as u64;
        let tuples =
            if count == 0 { 0 } else { indexing.tuple_shape().iter().product::<usize>() as u64 };
        Fault::check_count("index tuples", tuples, MOST_SCATTER_TUPLES)?;
        Fault::check_count("updates", count, MOST_SCATTER_UPDATES)?;
        let reduction = Reduction { reduce, include_base, unique };
        self.push(spec, Kind::Scatter { base, indices, updates, indexing, reduction })
    }

    fn check_indices(
        &mut self,
        indices: Id,
        indexing: &Indexing,
        bounds: Bounds,
    ) -> Result<(), Fault> {
        let spec = self.spec(indices);
        if !matches!(spec.dtype, DType::I32 | DType::U32 | DType::I64) {
            return Err(Fault::NotIndices { dtype: spec.dtype });
        }
        if bounds == Bounds::Error {
            let check = Kind::Check { indices, indexing: indexing.clone(), step: self.step };
            self.graph.push(spec.clone(), check);
        }
        Ok(())
    }
}
