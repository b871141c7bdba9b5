//! The keys of each op in a plan, and the library call that they stand for.

use anyhow::{Result, bail, ensure};
use restride::{Batch, BlockOptions, BlockOrder, Bounds, DType, Operand, PadMode, Slide, Value};
use serde::Deserialize;

use crate::indexed_op::{Gather, GatherElements, GatherNd, Scatter, ScatterElements, ScatterNd};
use crate::json::NameOrList;
use crate::number::Number;
use crate::words::Word;

type Name = String;

/// Gives the tensor or value that has a name.
pub type Find<'a, 'b> = &'b dyn Fn(&str) -> Result<Operand<'a>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Op {
    Slice {
        x: Name,
        start: NameOrList<i64>,
        size: Vec<i64>,
        bounds: Option<Word<Bounds>>,
    },
    Pad {
        x: Name,
        paddings: Vec<(i64, i64)>,
        value: Option<Number>,
        mode: Option<Word<Option<PadMode>>>,
    },
    Reshape {
        x: Name,
        shape: Vec<i64>,
    },
    GatherNd(GatherNd),
    ScatterNd(ScatterNd),
    Pack {
        x: Name,
    },
    Unpack {
        x: Name,
    },
    StridedSlice {
        x: Name,
        start: Vec<Option<i64>>,
        end: Vec<Option<i64>>,
        step: Vec<Option<i64>>,
    },
    UpdateSlice {
        x: Name,
        updates: Name,
        start: NameOrList<i64>,
        bounds: Option<Word<Bounds>>,
    },
    Transpose {
        x: Name,
        perm: Vec<i64>,
    },
    Concat {
        xs: Vec<Name>,
        axis: i64,
    },
    Split {
        x: Name,
        axis: i64,
        sizes: Vec<i64>,
    },
    Tile {
        x: Name,
        repeats: Vec<i64>,
    },
    Broadcast {
        x: Name,
        shape: Vec<i64>,
    },
    Reverse {
        x: Name,
        axes: Vec<i64>,
    },
    Roll {
        x: Name,
        shifts: Vec<i64>,
        axes: Vec<i64>,
    },
    Gather(Gather),
    Scatter(Scatter),
    GatherElements(GatherElements),
    ScatterElements(ScatterElements),
    DepthToSpace(Blocks),
    SpaceToDepth(Blocks),
    Windows {
        x: Name,
        axes: Vec<i64>,
        sizes: Vec<i64>,
        steps: Option<Vec<i64>>,
        dilations: Option<Vec<i64>>,
    },
    Cast {
        x: Name,
        dtype: Word<DType>,
    },
    Bitcast {
        x: Name,
        dtype: Word<DType>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blocks {
    x: Name,
    block: i64,
    #[serde(default)]
    channels_last: bool,
    #[serde(default)]
    order: Word<BlockOrder>,
}

impl Blocks {
    fn options(&self) -> BlockOptions {
        BlockOptions::new().channels_last(self.channels_last).order(self.order.0)
    }
}

impl Op {
    /// Adds the op to the batch, and returns its results.
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Vec<Value>> {
        use NameOrList::{List, Name};
        let or_clamp = |bounds: &Option<Word<Bounds>>| bounds.map_or(Bounds::Clamp, |word| word.0);
        let value = match self {
            Self::Slice { start: List(_), bounds: Some(_), .. }
            | Self::UpdateSlice { start: List(_), bounds: Some(_), .. } => {
                bail!("`bounds` goes only with a `start` that names a tensor")
            }
            Self::Slice { x, start: List(start), size, .. } => batch.slice(find(x)?, start, size),
            Self::Slice { x, start: Name(start), size, bounds } => {
                batch.slice_at(find(x)?, find(start)?, size, or_clamp(bounds))
            }
            Self::UpdateSlice { x, updates, start: List(start), .. } => {
                batch.update_slice(find(x)?, find(updates)?, start)
            }
            Self::UpdateSlice { x, updates, start: Name(start), bounds } => {
                batch.update_slice_at(find(x)?, find(updates)?, find(start)?, or_clamp(bounds))
            }
            Self::Pad { x, paddings, value, mode } => match mode.and_then(|word| word.0) {
                None => {
                    let x = find(x)?;
                    batch.pad(x, paddings, value.unwrap_or_default().for_type(batch.dtype(x)?)?)
                }
                Some(mode) => batch.pad_with(find(x)?, paddings, mode),
            },
            Self::Reshape { x, shape } => batch.reshape(find(x)?, shape),
            Self::Pack { x } => batch.pack(find(x)?),
            Self::Unpack { x } => batch.unpack(find(x)?),
            Self::StridedSlice { x, start, end, step } => {
                let step: Vec<_> = step.iter().map(|step| step.unwrap_or(1)).collect();
                batch.strided_slice(find(x)?, start, end, &step)
            }
            Self::Transpose { x, perm } => batch.transpose(find(x)?, perm),
            Self::Concat { xs, axis } => {
                batch.concat(xs.iter().map(|x| find(x)).collect::<Result<Vec<_>>>()?, *axis)
            }
            Self::Split { x, axis, sizes } => return Ok(batch.split(find(x)?, *axis, sizes)?),
            Self::Tile { x, repeats } => batch.tile(find(x)?, repeats),
            Self::Broadcast { x, shape } => batch.broadcast(find(x)?, shape),
            Self::Reverse { x, axes } => batch.reverse(find(x)?, axes),
            Self::Roll { x, shifts, axes } => batch.roll(find(x)?, shifts, axes),
            Self::GatherNd(op) => Ok(op.add_to(batch, find)?),
            Self::Gather(op) => Ok(op.add_to(batch, find)?),
            Self::GatherElements(op) => Ok(op.add_to(batch, find)?),
            Self::ScatterNd(op) => Ok(op.add_to(batch, find)?),
            Self::Scatter(op) => Ok(op.add_to(batch, find)?),
            Self::ScatterElements(op) => Ok(op.add_to(batch, find)?),
            Self::DepthToSpace(op) => batch.depth_to_space(find(&op.x)?, op.block, op.options()),
            Self::SpaceToDepth(op) => batch.space_to_depth(find(&op.x)?, op.block, op.options()),
            Self::Windows { x, axes, sizes, steps, dilations } => {
                let ones = vec![1; axes.len()];
                let [steps, dilations] =
                    [steps, dilations].map(|list| list.as_ref().unwrap_or(&ones));
                for (key, list) in [("sizes", sizes), ("steps", steps), ("dilations", dilations)] {
                    ensure!(
                        list.len() == axes.len(),
                        "`{key}` has {} entries, but needs {}",
                        list.len(),
                        axes.len()
                    );
                }
                let slide = |at: usize| {
                    Slide::new(axes[at], sizes[at]).step(steps[at]).dilation(dilations[at])
                };
                batch.windows(find(x)?, &(0..axes.len()).map(slide).collect::<Vec<_>>())
            }
            Self::Cast { x, dtype } => batch.cast(find(x)?, dtype.0),
            Self::Bitcast { x, dtype } => batch.bitcast(find(x)?, dtype.0),
        };
        Ok(vec![value?])
    }
}
