//! What all gathers and scatters share: their options, and lowering once their indexing is known.

use super::live_indices;
use super::prelude::*;
use crate::graph::Reduction;
use crate::map::IndexRule;

/// Shaders count the updates of an element in 32 bits, and its base may add one to that count.
const MAX_SCATTER_TUPLES: u64 = u32::MAX as u64 - 1;
/// Scalar updates take no memory, so nothing else bounds the work that they stand for.
const MAX_SCATTER_UPDATES: u64 = 1 << 40;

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

    pub(super) fn indexing(
        self,
        axes: Vec<IndexedAxis>,
        targets: Vec<(usize, usize)>,
        tuple_axis: Option<usize>,
    ) -> Indexing {
        let rule =
            IndexRule { wrap_negative: self.wrap_negative, clamp: self.bounds == Bounds::Clamp };
        Indexing { axes, targets, tuple_axis, rule, is_start: false, may_be_shorter: false }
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

    /// Permits any order of updates, so that results may differ between runs. With
    /// [`Features::float_atomics`](crate::Features::float_atomics), a large f32 sum then needs no sort.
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

pub fn lower_gather(
    builder: &mut Builder,
    x: NodeId,
    indices: NodeId,
    indexing: Indexing,
    bounds: Bounds,
) -> Result<NodeId, Fault> {
    if builder.is_live(x) || builder.is_live(indices) {
        return live_indices::gather(builder, [x, indices], indexing, None, bounds);
    }
    check_indices(builder, indices, &indexing, bounds)?;
    push_gather(builder, [x, indices], indexing)
}

pub fn push_gather(
    builder: &mut Builder,
    [x, indices]: [NodeId; 2],
    indexing: Indexing,
) -> Result<NodeId, Fault> {
    let spec = builder.spec(x).with_shape(indexing.shape())?;
    // Every index is out of range along an empty axis.
    let is_empty = builder.spec(x).is_empty();
    let kind =
        if is_empty { NodeKind::Constant(0) } else { NodeKind::Gather { x, indices, indexing } };
    builder.push(spec, kind)
}

pub fn lower_scatter(
    builder: &mut Builder,
    [base, indices, mut updates]: [NodeId; 3],
    indexing: Indexing,
    options: ScatterOptions,
) -> Result<NodeId, Fault> {
    use DType::{BF16, F16, F32, I32, I64, U32};

    let (is_live, bounds) =
        ([base, indices, updates].iter().any(|&id| builder.is_live(id)), options.indexing.bounds);
    if !is_live {
        check_indices(builder, indices, &indexing, bounds)?;
    }
    let ScatterOptions { reduce, include_base, unique, unordered, .. } = options;
    let (spec, shape) = (builder.spec(base).clone(), indexing.shape());
    Fault::check_type("updates", builder.spec(updates).dtype, spec.dtype)?;
    if reduce != Reduce::Replace && !matches!(spec.dtype, F32 | F16 | BF16 | I32 | U32 | I64) {
        return Err(Fault::BadReduction { reduce, dtype: spec.dtype });
    }
    let is_scalar = builder.spec(updates).rank() == 0;
    if is_scalar {
        let everywhere =
            shape.iter().map(|&extent| Axis::new(extent as i64, Stride::ZERO)).collect();
        let stage = Some(Stage::plain(0, everywhere));
        let stretched = Spec::of_operand(spec.dtype, shape, spec.layout)?;
        updates = builder.graph.push(stretched, NodeKind::Rearrange { x: updates, stage });
    } else {
        Fault::check_shape("updates", &builder.spec(updates).shape, &shape)?;
    }

    let count = builder.spec(updates).len() as u64;
    let tuples =
        if count == 0 { 0 } else { indexing.tuple_shape().iter().product::<usize>() as u64 };
    Fault::check_count("index tuples", tuples, MAX_SCATTER_TUPLES)?;
    Fault::check_count("updates", count, MAX_SCATTER_UPDATES)?;
    let reduction = Reduction { reduce, include_base, unique, unordered, has_zero_base: false };
    if is_live {
        return live_indices::scatter(
            builder,
            [base, indices, updates],
            is_scalar,
            indexing,
            (reduction, bounds),
        );
    }
    builder.push(spec, NodeKind::Scatter { base, indices, updates, indexing, reduction })
}

pub fn check_indices(
    builder: &mut Builder,
    indices: NodeId,
    indexing: &Indexing,
    bounds: Bounds,
) -> Result<(), Fault> {
    Fault::check_indices(builder.spec(indices).dtype)?;
    if bounds == Bounds::Error {
        let check = NodeKind::Check { indices, indexing: indexing.clone(), step: builder.step };
        builder.graph.push(builder.spec(indices).clone(), check);
    }
    Ok(())
}

const REDUCTIONS: Keywords<Reduce> = Keywords(
    &["replace", "sum", "mean", "mul", "min", "max"],
    &[Reduce::Replace, Reduce::Sum, Reduce::Mean, Reduce::Mul, Reduce::Min, Reduce::Max],
);

pub const AXIS: Key = Key::optional("axis", KeyKind::Axis);
pub const BATCH_DIMS: Key = Key::optional("batch_dims", KeyKind::Int);

/// The keys that every scatter takes. Every gather takes the first three.
pub const SCATTER_KEYS: &[Key] = &[
    Key::required("indices", KeyKind::Indices),
    Key::BOUNDS,
    Key::optional("wrap_negative", KeyKind::Flag),
    Key::required("updates", KeyKind::Operand),
    REDUCTIONS.key("reduce"),
    Key::optional("include_base", KeyKind::Flag),
    Key::optional("unique", KeyKind::Flag),
    Key::optional("unordered", KeyKind::Flag),
];
pub const GATHER_KEYS: &[Key] = SCATTER_KEYS.split_at(3).0;

impl GatherOptions {
    pub(super) fn read(keys: &KeyValues) -> Self {
        let batch_dims = if keys.declares("batch_dims") { keys.int("batch_dims") } else { 0 };
        let wrap_negative = keys.flag("wrap_negative");
        Self { batch_dims, bounds: keys.bounds().unwrap_or_default(), wrap_negative }
    }
}

impl ScatterOptions {
    pub(super) fn read(keys: &KeyValues) -> Self {
        let [include_base, unique, unordered] =
            ["include_base", "unique", "unordered"].map(|key| keys.flag(key));
        let reduce = keys.word("reduce", REDUCTIONS).unwrap_or_default();
        Self { indexing: GatherOptions::read(keys), reduce, include_base, unique, unordered }
    }
}
