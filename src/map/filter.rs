//! Which positions each result of a resize reads.

use std::ops::Range;

use crate::types::{Align, DType, Filter};

/// An axis that goes from one length to another. Both are from 1 to 2^30.
#[derive(Clone, Debug, PartialEq)]
pub struct ResizedAxis {
    pub from: i64,
    pub to: i64,
    /// The positions that the operand has. The others count as zeros, so the results of several windows add up.
    pub window: Range<i64>,
}

impl ResizedAxis {
    /// Stands in for the first axis where only one is resized.
    pub const SINGLE: Self = Self { from: 1, to: 1, window: 0..1 };
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resize {
    pub filter: Filter,
    pub align: Align,
    pub antialias: bool,
    pub axes: [ResizedAxis; 2],
    /// Set if boxes place the samples: what one outside its axis gives.
    pub outside: Option<f32>,
    /// The result's type.
    pub dtype: DType,
}

/// Result `i` reads `count` positions from `(start + i * step) / denominator` on, rounded down.
#[derive(Clone, Copy, Debug)]
pub struct Taps {
    pub start: i64,
    pub step: i64,
    pub denominator: i64,
    pub count: i64,
    /// As `shape` in `glsl/ops/resize.glsl`.
    pub shape: [f32; 2],
}

impl Resize {
    pub fn taps(&self, axis: usize) -> Taps {
        let ResizedAxis { from: n, to: m, .. } = self.axes[axis];
        // Where the samples lie.
        let (start, step, denominator) = match self.align {
            Align::Centers => (n - m, 2 * n, 2 * m),
            Align::Corners => (0, if m > 1 { 2 * (n - 1) } else { 0 }, 2 * (m - 1).max(1)),
            Align::Origin => (0, n, m),
        };
        let point = Taps { start, step, denominator, count: 1, shape: [1.0, 0.0] };
        let widens = self.antialias && n > m;
        let is_on_positions = start % denominator == 0 && step % denominator == 0;
        let radius = match self.filter {
            _ if self.outside.is_some() => {
                return Taps { count: 2, shape: [1.0 / m as f32, 0.0], ..point };
            }
            Filter::Nearest if self.align == Align::Origin => return point,
            Filter::Nearest => return Taps { start: start + denominator / 2, ..point },
            Filter::Area => {
                let count = if n % m == 0 || m % n == 0 { (n + m - 1) / m } else { n / m + 2 };
                return Taps { start: 0, count, shape: [n as f32 / m as f32, 0.0], ..point };
            }
            _ if is_on_positions && !widens => return point,
            Filter::Linear => 1,
            Filter::Cubic => 2,
        };
        let reach = radius * if widens { step } else { denominator };
        let narrowing = if widens { m as f64 / n as f64 } else { 1.0 };
        Taps {
            start: start - reach + denominator,
            count: (2 * reach + denominator - 1) / denominator,
            shape: [narrowing as f32, (narrowing - radius as f64) as f32],
            ..point
        }
    }

    /// Whether the taps of a result grow in number as an axis shrinks.
    pub fn widens(&self) -> bool {
        self.filter == Filter::Area || (self.antialias && self.filter != Filter::Nearest)
    }

    /// How many positions one result reads.
    pub fn tap_count(&self) -> i64 {
        self.taps(0).count.saturating_mul(self.taps(1).count)
    }

    /// Whether a result is anything but the value at one position.
    pub fn blends(&self) -> bool {
        let is_whole = |axis: &ResizedAxis| axis.window == (0..axis.from);
        self.filter != Filter::Nearest && (self.tap_count() > 1 || !self.axes.iter().all(is_whole))
    }
}

impl Taps {
    /// How many results have their first tap before `position`. It may exceed their number.
    pub fn results_before(&self, position: i64) -> i64 {
        match position * self.denominator - self.start {
            ..=0 => 0,
            _ if self.step == 0 => i64::MAX,
            distance => (distance + self.step - 1) / self.step,
        }
    }
}
