//! `scan_blocks.comp`: running sums, for `cumsum` and for the radix sort.
//!
//! A line that exceeds a block takes three steps, so that no workgroup waits for another: the total of each block, a scan
//! of those, and the blocks again, each starting from its carry.

use super::prelude::*;
use crate::graph::Scan;
use glsl::scan_blocks::{
    Constants, EXCLUSIVE, HAS_CARRIES, LOG_QUADS, ONLY_TOTALS, WORKGROUP_SIZE,
};

/// Where lines are not contiguous, a workgroup takes this many, so that it uses all of each sector that it loads.
const NEIGHBOURING_LINES: i64 = 8;
/// That does not apply to so few elements, where another dispatch would cost more.
const FEW_ELEMENTS: i64 = 1 << 16;

/// A binding, and the element there at which an operand begins.
pub type Start = (Binding, i64);

/// The most positions of a block.
pub const MAX_BLOCK: i64 = 4 << LOG_QUADS;

/// What a dispatch writes.
pub enum Pass {
    /// The total of each block.
    Totals,
    /// The running sums, from each block's carry if a line has several.
    Sums(Option<Start>),
}

/// Both sides must fit a binding.
pub fn add(scan: Scan, [from, to]: [Start; 2], target: &mut Target, tasks: &mut Vec<Task>) {
    let Scan { outer, length, inner, bytes, .. } = scan;
    let is_strided = inner > 1 && outer * length * inner > FEW_ELEMENTS;
    let most = MAX_BLOCK / if is_strided { NEIGHBOURING_LINES } else { 1 };
    let block = ((length as u64).next_power_of_two() as i64).clamp(4, most);
    let blocks = div_ceil(length, block);
    let carries = (blocks > 1).then(|| {
        let [totals, carries] =
            [(); 2].map(|()| (target.new_scratch(outer * blocks * inner * bytes), 0));
        tasks.push(dispatch(scan, block, Pass::Totals, [from, totals], target).into());
        add(Scan { length: blocks, is_exclusive: true, ..scan }, [totals, carries], target, tasks);
        carries
    });
    tasks.push(dispatch(scan, block, Pass::Sums(carries), [from, to], target).into());
}

/// `block` is a power of two from 4 up.
pub fn dispatch(
    scan: Scan,
    block: i64,
    pass: Pass,
    [from, to]: [Start; 2],
    target: &Target,
) -> Dispatch {
    let Scan { outer, length, inner, bytes, is_exclusive } = scan;
    let (blocks, lines_each) = (div_ceil(length, block), MAX_BLOCK / block);
    let workgroups = div_ceil(outer * inner, lines_each) * blocks;
    let is_aligned =
        bytes == 4 && inner == 1 && [length, from.1, to.1].iter().all(|own| own % 4 == 0);
    let (flags, carries) = match pass {
        Pass::Totals => (ONLY_TOTALS, None),
        Pass::Sums(carries) => {
            (i64::from(is_exclusive) * EXCLUSIVE + carries.map_or(0, |_| HAS_CARRIES), carries)
        }
    };
    let mut words =
        Parameters::of([workgroups, flags, from.1, to.1, carries.map_or(0, |own| own.1)]);
    words.push([(block / 4).ilog2().into(), outer * inner, length]);
    words.divisor(inner);
    words.divisor(blocks);
    let bindings = [Some(from.0), Some(to.0.for_writing()), carries.map(|own| own.0), None];
    target.dispatch(pipeline(bytes == 8, is_aligned), bindings, words, workgroups * WORKGROUP_SIZE)
}

/// A bound on what a scan of this many bytes allocates. A line that has carries has one for each 256 elements at most.
pub fn max_scratch(bytes: i64) -> i64 {
    bytes / 64 + 2048
}

fn pipeline(is_wide: bool, is_aligned: bool) -> PipelineKey {
    PipelineKey::new(Constants { is_wide, is_aligned }, WORKGROUP_SIZE as u32)
}

pub fn pipelines(bytes: i64) -> Vec<PipelineKey> {
    if bytes == 8 {
        vec![pipeline(true, false)]
    } else {
        vec![pipeline(false, false), pipeline(false, true)]
    }
}
