//! The box of `glsl/common/live.glsl`, and the grid that follows it.

use crate::graph::{Compact, Expr};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::{Indirect, OVERFLOW_BYTES, PUSHED_WORDS};
use crate::plan::split::Live;
use glsl::live::{BOX_WORDS, COMPACT_DESTINATION, COMPACT_SOURCE};

/// Makes a dispatch at the bounds do only the live results, of which each workgroup takes `each`.
pub fn follow(
    dispatch: &mut Dispatch,
    Live { results, compact }: &Live,
    each: i64,
    target: &Target,
) {
    let (count, mut stride) = (results.count(), 1);
    let mut inner_axes = Vec::new();
    for (live, whole) in results.0.iter().skip(1).rev() {
        inner_axes.extend(live.divisor_words().into_iter().chain([stride.into(), 0.into()]));
        stride *= whole;
    }
    let side = compact.map_or(0, |side| {
        if side == Compact::Source { COMPACT_SOURCE } else { COMPACT_DESTINATION }
    });
    let mut words =
        vec![count.clone(), stride.into(), (inner_axes.len() as i64 / 4).into(), side.into()];
    words.extend(inner_axes);
    if !dispatch.overflow().is_empty() {
        words.resize(BOX_WORDS as usize, 0.into());
        words.extend(dispatch.parameters.drain(PUSHED_WORDS..).map(|word| i64::from(word).into()));
    }

    let (total, [row, rows]) = (count.divided_up(each), dispatch.workgroups.map(i64::from));
    let grid: [Expr; 2] =
        if rows == 1 { [total, 1.into()] } else { [total.min(row), total.divided_up(row)] };
    let table = &mut *target.slots.words.borrow_mut();
    let grid = Some(table.place(grid.into_iter().chain([1.into()]).collect()));
    let words = Some(table.place_uniform(words, OVERFLOW_BYTES));
    let addressed = dispatch.indirect.take().map(|own| own.addressed).unwrap_or_default();
    dispatch.indirect = Some(Box::new(Indirect { words, grid, addressed }));
}
