//! The keys of each op in a plan, and the library call that they stand for.

use anyhow::{Result, bail};
use restride::{Batch, Bounds, GatherOptions, Operand, Reduce, ScatterOptions, Value};
use serde::Deserialize;

use crate::json::{Number, Word};

type Name = String;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Op {
    Slice {
        x: Name,
        start: Vec<i64>,
        size: Vec<i64>,
    },
    Pad {
        x: Name,
        paddings: Vec<(i64, i64)>,
        #[serde(default)]
        value: Number,
    },
    Reshape {
        x: Name,
        shape: Vec<i64>,
    },
    GatherNd {
        x: Name,
        indices: Name,
        #[serde(default)]
        batch_dims: i64,
        #[serde(default)]
        bounds: Word<Bounds>,
        #[serde(default)]
        wrap_negative: bool,
    },
    ScatterNd {
        x: Option<Name>,
        shape: Option<Vec<usize>>,
        value: Option<Number>,
        indices: Name,
        updates: Name,
        #[serde(default)]
        reduce: Word<Reduce>,
        #[serde(default)]
        include_base: bool,
        #[serde(default)]
        unique: bool,
        #[serde(default)]
        unordered: bool,
        #[serde(default)]
        bounds: Word<Bounds>,
        #[serde(default)]
        wrap_negative: bool,
    },
    Pack {
        x: Name,
    },
    Unpack {
        x: Name,
    },
}

impl Op {
    /// Adds the op to the batch. `find` gives the tensor or value that has a name.
    pub fn add_to<'a>(
        &self,
        batch: &mut Batch,
        find: impl Fn(&str) -> Result<Operand<'a>>,
    ) -> Result<Value> {
        Ok(match self {
            Self::Slice { x, start, size } => batch.slice(find(x)?, start, size)?,
            Self::Pad { x, paddings, value } => batch.pad(find(x)?, paddings, value.0)?,
            Self::Reshape { x, shape } => batch.reshape(find(x)?, shape)?,
            Self::GatherNd { x, indices, batch_dims, bounds, wrap_negative } => {
                let options = GatherOptions::new()
                    .batch_dims(*batch_dims)
                    .bounds(bounds.0)
                    .wrap_negative(*wrap_negative);
                batch.gather_nd_with(find(x)?, find(indices)?, options)?
            }
            Self::ScatterNd {
                x,
                shape,
                value,
                indices,
                updates,
                reduce,
                include_base,
                unique,
                unordered,
                bounds,
                wrap_negative,
            } => {
                let (indices, updates) = (find(indices)?, find(updates)?);
                let options = ScatterOptions::from(reduce.0)
                    .include_base(*include_base)
                    .unique(*unique)
                    .unordered(*unordered)
                    .bounds(bounds.0)
                    .wrap_negative(*wrap_negative);
                match (x, shape, value) {
                    (Some(x), None, None) => {
                        batch.scatter_nd(find(x)?, indices, updates, options)?
                    }
                    (None, Some(shape), _) => batch.scatter_nd_filled(
                        shape,
                        value.unwrap_or_default().0,
                        indices,
                        updates,
                        options,
                    )?,
                    _ => bail!("the base is either `x`, or `shape` with an optional `value`"),
                }
            }
            Self::Pack { x } => batch.pack(find(x)?)?,
            Self::Unpack { x } => batch.unpack(find(x)?)?,
        })
    }
}
