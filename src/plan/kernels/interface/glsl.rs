//! The shaders, with a module for each GLSL file that has its constants. `build/interface.rs` generates it.

use super::{CastTypes, Form, MapForm, Traits};
use crate::map::Arithmetic;
use crate::types::{BlockFormat, ChannelType, DType, Filter, Reduce};

/// A file in `glsl/kernels`, by its place in the list of all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shader(u32);

impl Shader {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SHADERS.len() as u32).map(Self)
    }

    pub fn number(self) -> u32 {
        self.0
    }

    pub fn name(self) -> &'static str {
        SHADERS[self.0 as usize].0
    }

    /// Whether it needs device addresses.
    pub fn is_by_address(self) -> bool {
        self.name().ends_with("_by_address")
    }

    pub fn adds_floats_atomically(self) -> bool {
        self == scatter_atomic_float::Constants::SHADER
    }

    /// The variant of a kernel that defines `CAN_TAKE_ADDRESSES`.
    pub fn by_address(self) -> Self {
        let variant = Self(self.0 + 1);
        debug_assert!(variant.is_by_address(), "{}", self.name());
        variant
    }

    pub fn spirv(self) -> &'static [u32] {
        bytemuck::cast_slice(&SHADERS[self.0 as usize].1.0)
    }
}

/// A type that shaders see as one word.
pub trait Constant {
    fn bits(self) -> u32;
}

impl Constant for u32 {
    fn bits(self) -> u32 {
        self
    }
}

impl Constant for bool {
    fn bits(self) -> u32 {
        self.into()
    }
}

/// The specialisation constants of one GLSL file.
pub trait Constants {
    fn store(self, by_id: &mut [u32]);
}

/// All the specialisation constants of a shader, apart from its workgroup size.
pub trait ShaderConstants: Constants {
    const SHADER: Shader;
}

#[repr(C, align(4))]
struct WordAligned<T: ?Sized>(T);

macro_rules! shader {
    ($name:literal) => {
        ($name, &WordAligned(*include_bytes!(concat!(env!("SPIRV_DIR"), "/", $name, ".spv"))))
    };
}

include!(concat!(env!("OUT_DIR"), "/glsl.rs"));
