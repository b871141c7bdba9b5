//! `scatter_sorted_keys.comp`: the sorted entries of a few tuples, from one workgroup.

use super::scatter_keys::{self, KeyKernel};
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::sort::{Entries, sort};
use crate::plan::split::Keys;
use glsl::scatter_sorted_keys::Constants;

pub const KERNEL: KeyKernel = |keys, target| target.pipeline(Constants { keys });

/// Entries in order of key. Too many for one workgroup take a radix sort.
pub fn add(keys: Keys, payload: Stage, target: &mut Target, tasks: &mut Vec<Task>) -> Entries {
    if keys.stage.size() > target.tuning.few_tuples {
        return sort(scatter_keys::add(keys, payload, target, tasks), target, tasks);
    }
    let (dispatch, entries) = scatter_keys::dispatch(KERNEL, keys, payload, 1, target);
    tasks.push(dispatch.into());
    entries
}
