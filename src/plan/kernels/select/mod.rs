//! The kernels that pick and order: `top_k`, `group_by` and `ragged_indices`, and how `cumsum` is cut.

pub mod cumsum;
mod group_entries;
mod group_few;
mod pick_few;
pub mod ragged_indices;
mod rank_entries;
mod sort_short_rows;

use super::interface::rule_bits;
use super::prelude::*;
use super::scan_blocks::Start;
use super::sort;
use crate::graph::{ENTRY_BYTES, Grouping, TopK};
use crate::map::IndexRule;
use crate::types::DType;

/// Room to align the slots of one part.
const PADDING_BYTES: i64 = 4096;

/// Binds `count` elements of a whole operand, from `first` on.
fn bind(whole: Binding, [first, count]: [i64; 2], bytes: i64, target: &Target) -> Start {
    let low = whole.offset as i64 / bytes + first;
    let binding = target.bind(whole.slot, Span { low, high: low + count.max(1) - 1 }, bytes);
    (Binding { writes: whole.writes, ..binding }, low - binding.offset as i64 / bytes)
}

/// The first row and the rows of each part that one dispatch can take, where an element needs `bytes` of a binding.
fn parts(
    rows: i64,
    length: i64,
    bytes: i64,
    target: &Target,
) -> impl Iterator<Item = (i64, i64)> + use<> {
    let each = (target.limits.max_line(bytes) / length).max(1);
    (0..rows).step_by(each as usize).map(move |first| (first, each.min(rows - first)))
}

/// Some rows of a `top_k`, as `glsl/common/ranking.glsl` sees them.
pub struct Ranking {
    pub of: TopK,
    pub elements: Start,
    values: Start,
    indices: Start,
}

/// A kernel that does some rankings in one dispatch. Its pipeline does not depend on the rows or their length.
pub struct RowPicker {
    pub pipeline: fn(TopK, &Target) -> Option<PipelineKey>,
    pub dispatch: fn(&Ranking, &Target) -> Option<Dispatch>,
}

impl Ranking {
    pub fn parameters(&self) -> Parameters {
        let TopK { length, k, dtype, is_largest, .. } = self.of;
        let infinity = match dtype {
            DType::F16 => 0x7c00_0000,
            DType::F32 | DType::BF16 => 0x7f80_0000,
            _ => 0,
        };
        let flipped = i64::from(dtype == DType::I32) << 31 ^ -i64::from(is_largest);
        let spare_bits = 32 - 8 * dtype.bytes();
        Parameters::of([
            length,
            k,
            self.elements.1,
            self.values.1,
            self.indices.1,
            spare_bits,
            infinity,
            flipped,
        ])
    }

    /// For a dispatch that may read `entries`, and that writes the results unless it has `new_entries`.
    pub fn bindings(&self, entries: Option<Binding>, new_entries: Option<Binding>) -> Bindings {
        let written = new_entries.map_or(self.values.0, Binding::for_writing);
        [
            Some(self.elements.0),
            Some(written),
            entries,
            Some(self.indices.0).filter(|_| new_entries.is_none()),
        ]
    }
}

pub fn top_k(
    whole: TopK,
    [x, values, indices]: [Binding; 3],
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let (TopK { length, k, .. }, bytes) = (whole, whole.dtype.bytes());
    // A workgroup of `pick_few` may take only half as many elements as the limits assume.
    for (first, rows) in parts(whole.rows, 2 * length, ENTRY_BYTES, target) {
        let ranking = Ranking {
            of: TopK { rows, ..whole },
            elements: bind(x, [first * length, rows * length], bytes, target),
            values: bind(values, [first * k, rows * k], bytes, target),
            indices: bind(indices, [first * k, rows * k], 4, target),
        };
        let picker = target.tuning.row_picker.as_ref();
        if let Some(dispatch) = picker.and_then(|own| (own.dispatch)(&ranking, target)) {
            tasks.push(dispatch.into());
        } else if pick_few::suits(whole) {
            pick_few::add(&ranking, target, tasks);
        } else if sort_short_rows::suits(whole) {
            tasks.push(sort_short_rows::dispatch(&ranking, target).into());
        } else {
            rank_entries::add(&ranking, target, tasks);
        }
    }
}

/// Those for this `k`, and any rows up to this length.
pub fn top_k_pipelines(whole: TopK, target: &Target) -> Vec<PipelineKey> {
    if pick_few::suits(whole) {
        let first = target.tuning.row_picker.as_ref().and_then(|own| (own.pipeline)(whole, target));
        return first.into_iter().chain(pick_few::pipelines(whole)).collect();
    }
    let long = (!sort_short_rows::suits(whole)).then(|| rank_entries::pipelines(target));
    long.into_iter().flatten().chain([sort_short_rows::pipeline(target)]).collect()
}

pub fn max_top_k_scratch(whole: TopK, target: &Target) -> i64 {
    let all = whole.rows * whole.length;
    let padding = PADDING_BYTES * (1 + 4 * all / target.limits.max_line(ENTRY_BYTES));
    match (pick_few::suits(whole), sort_short_rows::suits(whole)) {
        (true, _) => pick_few::max_scratch(whole) + padding,
        (_, true) => 0,
        // Each row rounds its tiles up, which at most doubles their counts.
        _ => 2 * sort::max_scratch(all) + 2 * padding,
    }
}

/// A `group_by` or a `compress`, as `glsl/common/grouping.glsl` sees it.
struct Grouped {
    of: Grouping,
    keys: Start,
    order: Start,
    offsets: Start,
}

impl Grouped {
    fn parameters(&self) -> Parameters {
        let Grouping { count, groups, dtype } = self.of;
        let (rule, is_condition) = (rule_bits(dtype, IndexRule::default()), dtype == DType::Bool);
        Parameters::of([
            count,
            groups,
            rule,
            is_condition.into(),
            self.keys.1,
            self.order.1,
            self.offsets.1,
        ])
    }
}

pub fn group(
    of: Grouping,
    [keys, order, offsets]: [Binding; 3],
    target: &mut Target,
    tasks: &mut Vec<Task>,
) {
    let grouped = Grouped {
        of,
        keys: bind(keys, [0, of.count], of.dtype.bytes(), target),
        order: bind(order, [0, of.count], 4, target),
        offsets: bind(
            offsets,
            [0, if of.dtype == DType::Bool { 1 } else { of.groups + 1 }],
            4,
            target,
        ),
    };
    match group_few::suits(of) {
        true => tasks.push(group_few::dispatch(&grouped, target).into()),
        false => group_entries::add(&grouped, target, tasks),
    }
}

pub fn group_pipelines(of: Grouping, target: &Target) -> Vec<PipelineKey> {
    let many = (!group_few::suits(of)).then(|| group_entries::pipelines(target));
    many.into_iter().flatten().chain([group_few::pipeline(target)]).collect()
}

pub fn max_group_scratch(of: Grouping) -> i64 {
    if group_few::suits(of) {
        0
    } else {
        of.count * ENTRY_BYTES + sort::max_scratch(of.count) + PADDING_BYTES
    }
}
