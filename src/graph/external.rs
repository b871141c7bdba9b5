//! Work on what is not ours: the caller's kernels and a host's images.
//!
//! `B` is a [`KernelOperand`] in a graph, and a range of memory in a plan.

use super::NodeId;
use crate::types::{DType, Fault, Layout, Result, Spec};

/// If it is written, the node is an `Input` or `Uninitialised`.
#[derive(Clone, Copy, Debug)]
pub struct KernelOperand {
    pub id: NodeId,
    pub writes: bool,
}

/// A dispatch of one of the caller's kernels.
#[derive(Clone, Debug)]
pub struct UserDispatch<B> {
    /// An index into the batch's list of kernels.
    pub kernel: usize,
    pub bindings: Vec<B>,
    pub pushed: Vec<u8>,
    pub workgroups: [u32; 3],
}

impl<B> UserDispatch<B> {
    pub fn map<C>(&self, convert: impl FnMut(&B) -> C) -> UserDispatch<C> {
        let Self { kernel, workgroups, .. } = *self;
        let bindings = self.bindings.iter().map(convert).collect();
        UserDispatch { kernel, bindings, pushed: self.pushed.clone(), workgroups }
    }
}

/// A copy between a rectangle of an image and a dense array of its texels. If `texels` is written, the
/// image is the source.
#[derive(Clone, Copy, Debug)]
pub struct ImageCopy<B> {
    /// An index into the batch's list of images.
    pub image: usize,
    pub texels: B,
    pub corner: [u32; 2],
    pub size: [u32; 2],
    /// The `VkImageLayout` before and after.
    pub layouts: [i32; 2],
}

impl<B> ImageCopy<B> {
    pub fn with_texels<C>(&self, texels: C) -> ImageCopy<C> {
        let Self { image, corner, size, layouts, .. } = *self;
        ImageCopy { image, texels, corner, size, layouts }
    }
}

/// How the pixels of a rectangle lie in dense memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelLayout {
    pub dtype: DType,
    pub channels: usize,
    pub channels_first: bool,
    pub is_bgra: bool,
}

impl PixelLayout {
    pub fn row_axis(self) -> usize {
        self.channels_first.into()
    }

    pub fn spec(self, width: u32, height: u32) -> Result<Spec, Fault> {
        let mut shape = vec![height as usize, width as usize, self.channels];
        shape.rotate_right(self.row_axis());
        Spec::new(self.dtype, shape, Layout::Dense)
    }
}

/// Each channel becomes `value * scale + bias`.
#[derive(Clone, Copy, Debug)]
pub struct PixelConversion {
    pub from: PixelLayout,
    pub to: PixelLayout,
    pub scale: [f32; 4],
    pub bias: [f32; 4],
}

impl PixelConversion {
    pub fn scales(&self) -> bool {
        (self.scale, self.bias) != ([1.0; 4], [0.0; 4])
    }
}
