//! The choices that gathers and scatters offer.

use std::fmt;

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
