//! The gathers and scatters of a plan, which have most of their keys in common.

use anyhow::{Result, bail};
use restride::{Batch, Bounds, GatherOptions, Reduce, ScatterOptions, Value};
use serde::Deserialize;

use crate::number::Number;
use crate::op::Find;
use crate::words::Word;

// serde's `flatten` cannot refuse unknown keys, so macros repeat the common ones.
macro_rules! gather {
    ($name:ident { $($key:ident),* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            x: String,
            indices: String,
            $(#[serde(default)] $key: i64,)*
            #[serde(default)]
            bounds: Word<Bounds>,
            #[serde(default)]
            wrap_negative: bool,
        }

        impl $name {
            fn options(&self) -> GatherOptions {
                GatherOptions::new().bounds(self.bounds.0).wrap_negative(self.wrap_negative)
            }
        }
    };
}

macro_rules! scatter {
    ($name:ident { $($keys:tt)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($keys)*
            indices: String,
            updates: String,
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
        }

        impl $name {
            fn options(&self) -> ScatterOptions {
                ScatterOptions::from(self.reduce.0)
                    .include_base(self.include_base)
                    .unique(self.unique)
                    .unordered(self.unordered)
                    .bounds(self.bounds.0)
                    .wrap_negative(self.wrap_negative)
            }
        }
    };
}

gather!(GatherNd { batch_dims });
gather!(Gather { axis, batch_dims });
gather!(GatherElements { axis });
scatter!(ScatterNd { x: Option<String>, shape: Option<Vec<usize>>, value: Option<Number>, });
scatter!(Scatter {
    x: String,
    #[serde(default)]
    axis: i64,
    #[serde(default)]
    batch_dims: i64,
});
scatter!(ScatterElements {
    x: String,
    #[serde(default)]
    axis: i64,
});

impl GatherNd {
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Value> {
        Ok(batch.gather_nd_with(
            find(&self.x)?,
            find(&self.indices)?,
            self.options().batch_dims(self.batch_dims),
        )?)
    }
}

impl Gather {
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Value> {
        Ok(batch.gather(
            find(&self.x)?,
            find(&self.indices)?,
            self.axis,
            self.options().batch_dims(self.batch_dims),
        )?)
    }
}

impl GatherElements {
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Value> {
        Ok(batch.gather_elements(
            find(&self.x)?,
            find(&self.indices)?,
            self.axis,
            self.options(),
        )?)
    }
}

impl ScatterNd {
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Value> {
        let (indices, updates) = (find(&self.indices)?, find(&self.updates)?);
        Ok(match (&self.x, &self.shape, self.value) {
            (Some(x), None, None) => {
                batch.scatter_nd(find(x)?, indices, updates, self.options())?
            }
            (None, Some(shape), value) => {
                let value = value.unwrap_or_default().for_type(batch.dtype(updates)?)?;
                batch.scatter_nd_filled(shape, value, indices, updates, self.options())?
            }
            _ => bail!("the base is either `x`, or `shape` with an optional `value`"),
        })
    }
}

impl Scatter {
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Value> {
        let options = self.options().batch_dims(self.batch_dims);
        Ok(batch.scatter(
            find(&self.x)?,
            find(&self.indices)?,
            find(&self.updates)?,
            self.axis,
            options,
        )?)
    }
}

impl ScatterElements {
    pub fn add_to(&self, batch: &mut Batch, find: Find) -> Result<Value> {
        Ok(batch.scatter_elements(
            find(&self.x)?,
            find(&self.indices)?,
            find(&self.updates)?,
            self.axis,
            self.options(),
        )?)
    }
}
