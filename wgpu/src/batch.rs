//! A batch that knows which of wgpu's resources it uses.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use restride::{DType, Length, Operand, Value};

use crate::resource::Resource;
use crate::{Context, Error, ImageOptions, Program, Result, Tensor, Texture};

/// A [`restride::Batch`], with all of its ops, that also reads and writes wgpu's buffers and textures.
#[must_use = "nothing runs until the batch is prepared and run"]
pub struct Batch {
    inner: restride::Batch,
    context: Context,
    resources: Vec<Arc<Resource>>,
    /// A length that only the first `inner` accepts. `DerefMut` lets safe code swap that for another batch, whose
    /// resources are not in our list.
    seal: Option<Length>,
}

impl Context {
    /// Starts a batch of ops.
    pub fn batch(&self) -> Batch {
        let mut inner = self.inner.batch();
        let seal = inner.sum_lengths([0]).ok();
        Batch { inner, context: self.clone(), resources: Vec::new(), seal }
    }
}

impl Batch {
    /// What a tensor holds at this point of the batch, as an operand for any op. It counts as a step, but copies nothing.
    pub fn read(&mut self, tensor: &Tensor) -> Result<Value> {
        self.using(&tensor.resource, |batch| batch.reshape_to(&tensor.inner, tensor.shape()))
    }

    /// Writes `x` into a tensor of the same type and shape, as [`restride::Batch::write`] does.
    pub fn write<'a>(&mut self, x: impl Into<Operand<'a>>, destination: &Tensor) -> Result<()> {
        let x = x.into();
        self.using(&destination.resource, |batch| batch.write(x, &destination.inner))
    }

    /// A rectangle of a texture as a value, as [`restride::Batch::read_image`] gives it.
    pub fn read_image(
        &mut self,
        texture: &Texture,
        dtype: DType,
        options: ImageOptions,
    ) -> Result<Value> {
        let options = options.staying_in(texture.layout);
        self.using(&texture.resource, |batch| batch.read_image(&texture.image, dtype, options))
    }

    /// Writes `x` into a rectangle of a texture, as [`restride::Batch::write_image`] does.
    pub fn write_image<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        texture: &Texture,
        options: ImageOptions,
    ) -> Result<()> {
        let (x, options) = (x.into(), options.staying_in(texture.layout));
        self.using(&texture.resource, |batch| batch.write_image(x, &texture.image, options))
    }

    /// Turns the batch into a program. This compiles its pipelines, which may take a while, on any thread.
    pub fn prepare(mut self) -> Result<Program> {
        self.check_seal()?;
        Ok(Program {
            inner: self.inner.prepare()?,
            context: self.context,
            resources: self.resources,
        })
    }

    fn using<T>(
        &mut self,
        resource: &Arc<Resource>,
        op: impl FnOnce(&mut restride::Batch) -> restride::Result<T>,
    ) -> Result<T> {
        self.check_seal()?;
        let result = op(&mut self.inner)?;
        if !self.resources.iter().any(|known| Arc::ptr_eq(known, resource)) {
            self.resources.push(resource.clone());
        }
        Ok(result)
    }

    fn check_seal(&mut self) -> Result<()> {
        let is_intact = self.seal.is_some_and(|seal| self.inner.sum_lengths([seal]).is_ok());
        if is_intact { Ok(()) } else { Err(Error::ReplacedBatch) }
    }
}

impl Deref for Batch {
    type Target = restride::Batch;

    fn deref(&self) -> &restride::Batch {
        &self.inner
    }
}

impl DerefMut for Batch {
    fn deref_mut(&mut self) -> &mut restride::Batch {
        &mut self.inner
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
