//! A resize as `glsl/common/sampled.glsl` sees it.

use crate::map::{Resampling, Resize, Taps};
use crate::plan::kernels::prelude::*;
use crate::types::Filter;
use glsl::Constant;
use glsl::sampled::TAPS_SHIFT;

/// The filter and the numbers of taps, for `SAMPLING`.
pub fn flags(resize: Option<&Resize>, suits_any_size: bool) -> i64 {
    let resize = resize.filter(|own| own.blends() || suits_any_size);
    let filter = resize.map_or(Filter::Nearest, |own| own.filter);
    let taps = |axis| match resize.filter(|_| filter != Filter::Nearest) {
        None => 1,
        Some(own) if !suits_any_size => {
            Some(own.taps(axis).count).filter(|&few| few <= 2).unwrap_or(0)
        }
        Some(own) if filter == Filter::Linear && !own.widens() => 2,
        Some(_) => 0,
    };
    let [rows, columns] = [0, 1].map(taps);
    i64::from(filter.bits()) | (rows | columns << 2) << TAPS_SHIFT
}

/// What `next_resize` reads.
pub fn write(words: &mut Parameters, resampling: &Resampling) {
    let Resampling { resize, strides, .. } = resampling;
    words.push([-resampling.reach().low]);
    for (at, axis) in resize.axes.iter().enumerate() {
        let Taps { start, step, denominator, count, shape } = resize.taps(at);
        [start, step].into_iter().for_each(|own| words.push(fixed_point(own, denominator)));
        words.push([count, axis.from, axis.window.start, axis.window.end - 1, strides[at]]);
        words.floats(shape);
    }
    words.divisor(resize.axes[1].to);
    words.floats([resize.outside.unwrap_or(0.0)]);
}

/// A whole part, and 64 bits of fraction that are rounded up. The error of 2^30 steps then stays below the least
/// distance between a position and the next whole number, and never takes one below its own.
fn fixed_point(numerator: i64, denominator: i64) -> [i64; 3] {
    let fraction =
        ((numerator.rem_euclid(denominator) as u128) << 64).div_ceil(denominator as u128);
    [numerator.div_euclid(denominator), (fraction >> 32) as i64, fraction as u32 as i64]
}
