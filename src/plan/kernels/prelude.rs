//! What nearly every kernel needs.

pub(super) use super::interface::glsl::stage::{ONE_TUPLE, PADS, PAIRS, REPEATS, WINDOWS};
pub(super) use super::interface::{CastTypes, Form, MapForm, Parameters, PipelineKey, glsl};
pub(super) use super::{Bindings, Command, Dispatch, Target, Task};
pub(super) use crate::map::{Axis, Map, Span, Stage, Stride};
pub(super) use crate::plan::ir::Binding;
pub(super) use crate::plan::split::Move;

/// The standard library has this only for unsigned numbers.
pub(super) fn div_ceil(count: i64, each: i64) -> i64 {
    (count + each - 1) / each
}
