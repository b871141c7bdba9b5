//! A bound on the scratch of a scatter, which also holds for any with fewer tuples, columns or keys.

use super::{BinsKernel, TABLE_WORDS_PER_ENTRY, Tree};
use crate::graph::{ENTRY_BYTES, Reduction};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort;
use crate::plan::split::{Keys, is_one_move};
use crate::types::Reduce;

/// Room to align each of a scatter's slots.
const PADDING_BYTES: i64 = 4096;

pub fn max_scratch(
    destination: &Stage,
    updates: &Map,
    reduction: Reduction,
    target: &Target,
) -> u64 {
    let (limits, unit) = (target.limits, updates.dtype.bytes());
    let all_tuples: i64 = destination
        .axes
        .iter()
        .filter(|axis| axis.is_over_tuples())
        .map(|axis| axis.extent)
        .product();
    if is_one_move(destination, all_tuples, unit, reduction) {
        return 0;
    }
    let (tuples, addresses) = (all_tuples.min(Keys::max_tuples(&limits)), destination.span().len());
    let columns = (destination.size() / all_tuples).min(limits.units);
    let sorting = if reduction.unique { 0 } else { sort::max_scratch(tuples) };
    let entries = tuples * ENTRY_BYTES + PADDING_BYTES;
    if reduction.reduce == Reduce::Replace {
        let claims = (4 * addresses.min(tuples * TABLE_WORDS_PER_ENTRY)).min(limits.binding_bytes);
        return (entries + 4 * tuples + sorting.max(claims)) as u64;
    }

    let tree = Tree::new(updates.dtype, false, reduction, target);
    // An odd number of columns has the shortest stretches, and so carries the most.
    let first_carry = tree.carry(tuples, columns | 1).map_or(0, |(.., bytes)| bytes);
    // Each tier carries at most half as much as the one before.
    let carries = 2 * first_carry.min(limits.binding_bytes);
    let bins =
        if reduction.unique { 0 } else { BinsKernel::max_scratch(&tree, destination.size()) };
    let round = (entries + sorting).max(bins + PADDING_BYTES) + carries;
    let is_one_round = tuples == all_tuples
        && destination.size() <= limits.units
        && first_carry <= limits.binding_bytes
        && Binding::fits(updates.last().span(), unit, &limits)
        && Binding::of_indices(destination, limits.alignment)
            .is_none_or(|own| own.size as i64 <= limits.binding_bytes);
    let totals = (addresses * tree.total_bytes()).min(limits.binding_bytes);
    // A later round may find the memory of an earlier one in pieces that are too small.
    (if is_one_round { round } else { 2 * round + totals }) as u64
}
