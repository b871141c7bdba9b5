//! Cuts a `cumsum` into parts that fit a binding.

use super::{PADDING_BYTES, bind, parts};
use crate::graph::Scan;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::scan_blocks::{self, MAX_BLOCK, Pass};

/// Lines that exceed a binding must be contiguous.
pub fn add(scan: Scan, operands: [Binding; 2], target: &mut Target, tasks: &mut Vec<Task>) {
    let plane = scan.length * scan.inner;
    if plane > target.limits.max_line(scan.bytes) {
        return add_long_lines(scan, operands, target, tasks);
    }
    for (first, outer) in parts(scan.outer, plane, scan.bytes, target) {
        let sides =
            operands.map(|whole| bind(whole, [first * plane, outer * plane], scan.bytes, target));
        scan_blocks::add(Scan { outer, ..scan }, sides, target, tasks);
    }
}

fn block_of_long_lines(bytes: i64, target: &Target) -> i64 {
    MAX_BLOCK.min(1 << target.limits.max_line(bytes).ilog2())
}

/// The three steps of a scan, with the first and the last in parts.
fn add_long_lines(
    scan: Scan,
    [from, to]: [Binding; 2],
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let Scan { outer, length, bytes, .. } = scan;
    let block = block_of_long_lines(bytes, target);
    let blocks = div_ceil(length, block);
    let [totals, carries] = [(); 2].map(|()| target.new_scratch(outer * blocks * bytes));
    let pass = |is_last: bool, target: &Target, tasks: &mut Vec<Task>| {
        for line in 0..outer {
            for (first, count) in parts(blocks, block, bytes, target) {
                let part =
                    Scan { outer: 1, length: (count * block).min(length - first * block), ..scan };
                let elements = |whole| {
                    bind(whole, [line * length + first * block, part.length], bytes, target)
                };
                let sums = |whole| bind(whole, [line * blocks + first, count], bytes, target);
                let (pass, to) = match is_last {
                    false => (Pass::Totals, sums(totals)),
                    true => (Pass::Sums(Some(sums(carries))), elements(to)),
                };
                tasks.push(
                    scan_blocks::dispatch(part, block, pass, [elements(from), to], target).into(),
                );
            }
        }
    };
    pass(false, target, tasks);
    add(Scan { length: blocks, is_exclusive: true, ..scan }, [totals, carries], target, tasks);
    pass(true, target, tasks);
}

pub fn max_scratch(Scan { outer, length, inner, bytes, .. }: Scan, target: &Target) -> i64 {
    let (all, most) = (outer * length * inner, target.limits.max_line(bytes));
    // Rounding lines up to blocks at most doubles the totals and the carries, and their own scan needs far less.
    let of_long_lines =
        i64::from(length > most) * 5 * all * bytes / block_of_long_lines(bytes, target);
    scan_blocks::max_scratch(all * bytes) + of_long_lines + PADDING_BYTES * (1 + 2 * all / most)
}
