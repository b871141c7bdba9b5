//! Axis arguments, which count from the end if they are negative.

use crate::types::{Fault, Result};

pub fn axis(axis: i64, rank: usize) -> Result<usize, Fault> {
    let counted = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(counted)
        .ok()
        .filter(|&counted| counted < rank)
        .ok_or(Fault::NoSuchAxis { axis, rank })
}

pub fn distinct(axes: impl IntoIterator<Item = i64>, rank: usize) -> Result<Vec<usize>, Fault> {
    let mut counted = Vec::new();
    for given in axes {
        let axis = axis(given, rank)?;
        if counted.contains(&axis) {
            return Err(Fault::RepeatedAxis { axis });
        }
        counted.push(axis);
    }
    Ok(counted)
}
