//! The part of a value that exists in a run.
//!
//! In a graph that follows its lengths, every value lies as it does at the bounds, and only a leading part of each
//! axis is *live*.

use super::Expr;
use crate::map::gcd;

/// The live and the whole extent of each axis, outermost first. Axes that are wholly live are joined to the one before,
/// so two boxes of the same elements are equal.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveBox(pub Vec<(Expr, i64)>);

impl LiveBox {
    pub fn new(extents: &[Expr], shape: &[usize]) -> Self {
        let mut axes = Vec::<(Expr, i64)>::new();
        for (live, whole) in extents.iter().zip(shape.iter().map(|&whole| whole as i64)) {
            match axes.last_mut().filter(|_| live.fixed() == Some(whole)) {
                Some(outer) => *outer = (&outer.0 * whole, outer.1 * whole),
                None => {
                    axes.pop_if(|outer| *outer == (1.into(), 1));
                    axes.push((live.clone(), whole));
                }
            }
        }
        Self(axes)
    }

    /// Whether the live elements come first in row-major order.
    pub fn is_prefix(&self) -> bool {
        self.0.len() <= 1
    }

    pub fn count(&self) -> Expr {
        self.0.iter().fold(1.into(), |all, axis| all * &axis.0)
    }

    /// The same in groups of `length` neighbours, if each group is wholly live or not at all.
    pub fn in_groups(&self, length: i64) -> Option<Self> {
        let mut axes = self.0.clone();
        let Some((live, whole)) = axes.last_mut() else {
            return (length == 1).then_some(Self(axes));
        };
        (gcd(live.known_divisor(), *whole) % length == 0).then_some(())?;
        (*live, *whole) = (live.divided(length), *whole / length);
        Some(Self(axes))
    }
}

/// The side of a write that has only the live elements, in row-major order with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compact {
    Source,
    Destination,
}
