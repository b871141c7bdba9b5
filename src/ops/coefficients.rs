//! What the ops that convert share: their types, and spreading a scale or a shift over `x`.

use super::prelude::*;
use crate::graph::Spread;

/// Some types, and how a message names them.
pub struct Types(pub &'static [DType], pub &'static str);

pub const FLOATS: Types = Types(&[DType::F32, DType::F16, DType::BF16], "f32, f16 or bf16");

impl Types {
    pub fn check(&self, argument: &'static str, dtype: DType) -> Result<(), Fault> {
        let is_taken = self.0.contains(&dtype);
        if is_taken {
            Ok(())
        } else {
            Err(Fault::TypeNotTaken { argument, dtype, expected: self.1 })
        }
    }
}

/// Spreads the tensor `id` over `shape`. Each of its entries serves a `block`, or one element without that.
pub fn spread(
    builder: &Builder,
    (argument, id): (&'static str, NodeId),
    shape: &[usize],
    block: Option<&[usize]>,
) -> Result<Box<Spread>, Fault> {
    let block = |axis: usize| block.map_or(1, |own| own[axis].min(shape[axis]).max(1));
    let counts: Vec<_> = (0..shape.len()).map(|axis| shape[axis].div_ceil(block(axis))).collect();
    let own = &builder.spec(id).shape;
    let stretches = |(&own, &count): (&usize, &usize)| own == count || own == 1;
    if own.len() > counts.len() || !own.iter().rev().zip(counts.iter().rev()).all(stretches) {
        return Err(Fault::DoesNotBroadcast { argument, shape: own.clone(), to: counts });
    }
    if shape.contains(&0) {
        return Ok(Box::new(Spread { id, stages: Vec::new() }));
    }

    let entries = Stage::dense(&[&vec![1; shape.len() - own.len()], &own[..]].concat());
    let (mut in_blocks, mut whole) = (Vec::new(), Vec::new());
    for (axis, entry) in entries.axes.into_iter().enumerate() {
        let each = if entry.extent == 1 { shape[axis] } else { block(axis) };
        in_blocks.extend([entry, Axis::new(each as i64, Stride::ZERO)]);
        whole.push(entry.extent as usize * each);
    }
    let cropped = Stage::dense(&whole).window(&vec![0; shape.len()], shape);
    Ok(Box::new(Spread { id, stages: vec![Stage::plain(0, in_blocks), cropped] }))
}

/// Requires that the live part of a coefficient broadcasts to `counts`, as it does at the bounds.
pub fn require_spread(builder: &mut Builder, id: NodeId, counts: &[Expr]) {
    let axes = builder.extents(id).into_iter().zip(builder.spec(id).shape.clone());
    for ((live, whole), count) in axes.rev().zip(counts.iter().rev()) {
        if live != *count {
            builder.require_equal(&live, if whole == 1 { 1.into() } else { count.clone() });
        }
    }
}
