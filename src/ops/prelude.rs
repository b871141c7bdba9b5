//! What nearly every op needs.

pub(super) use super::schema::{Key, KeyKind, KeyValues, Keywords, OpSchema};
pub(super) use super::{axes, narrow_shape};
pub(super) use crate::api::{Batch, Operand, Value};
pub(super) use crate::graph::{AnyOp, Builder, Expr, Extent, NodeId, NodeKind, Op, cannot_follow};
pub(super) use crate::map::{Axis, BorderMode, Formula, IndexedAxis, Indexing, Stage, Stride};
pub(super) use crate::types::{Bounds, DType, Fault, Layout, Reduce, Result, Scalar, Spec};
