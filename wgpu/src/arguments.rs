//! What changes from one run of a program to the next.

use std::sync::Arc;

use restride::{Element, Length, Variable};

use crate::resource::Resource;
use crate::{Error, Result, Tensor, Texture};

/// The lengths, variables, tensors and textures of one run. Whatever is not given is as the batch declared it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Arguments<'a> {
    pub(crate) inner: restride::Arguments<'a>,
    tensors: Vec<[&'a Tensor; 2]>,
    textures: Vec<[&'a Texture; 2]>,
}

impl<'a> Arguments<'a> {
    /// Each length at its bound, each variable as it was declared, and the batch's own tensors and textures.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a length, to at most its bound.
    pub fn length(self, length: Length, value: usize) -> Self {
        Self { inner: self.inner.length(length, value), ..self }
    }

    /// Replaces a variable's data, which is copied before the run returns.
    pub fn variable<T: Element>(self, variable: Variable, data: &'a [T]) -> Self {
        Self { inner: self.inner.variable(variable, data), ..self }
    }

    /// Reads and writes `new` wherever the batch named `old`, whose buffer may have been destroyed. The two have the
    /// same type, shape and layout.
    pub fn tensor(mut self, old: &'a Tensor, new: &'a Tensor) -> Self {
        self.tensors.push([old, new]);
        Self { inner: self.inner.tensor(&old.inner, &new.inner), ..self }
    }

    /// Reads and writes `new` wherever the batch named `old`, whose texture may have been destroyed. The two have the
    /// same format and usage. They have the same size too, unless the batch's rectangle varies.
    pub fn texture(mut self, old: &'a Texture, new: &'a Texture) -> Self {
        self.textures.push([old, new]);
        Self { inner: self.inner.image(&old.image, &new.image), ..self }
    }

    /// What a run uses, if its batch used `declared`.
    pub(crate) fn resources(
        &self,
        declared: &'a [Arc<Resource>],
    ) -> Result<Vec<&'a Arc<Resource>>> {
        if let Some([old, new]) = self.textures.iter().find(|[old, new]| old.layout != new.layout) {
            return Err(Error::OtherUsage { old: old.wgpu().usage(), new: new.wgpu().usage() });
        }
        let tensors = self.tensors.iter().map(|pair| pair.map(|tensor| &tensor.resource));
        let textures = self.textures.iter().map(|pair| pair.map(|texture| &texture.resource));
        let pairs = tensors.chain(textures);
        let is_kept = |own: &&Arc<_>| !pairs.clone().any(|[old, _]| Arc::ptr_eq(old, own));
        Ok(declared.iter().filter(is_kept).chain(pairs.clone().map(|[_, new]| new)).collect())
    }
}
