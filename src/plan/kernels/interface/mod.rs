//! How the host speaks to a shader: specialisation constants, which choose a pipeline, and parameters,
//! which carry shapes.

mod form;
pub mod glsl;
mod parameters;
mod prune;
mod specialise;
mod spirv;
mod stage;
mod traits;

pub use form::{CastTypes, Form, MapForm};
use glsl::{CONSTANT_COUNT, Shader, ShaderConstants};
pub use parameters::{OVERFLOW_BYTES, PUSHED_WORDS, Parameters};
pub use specialise::ConstantType;
pub use spirv::measures_arrays;
pub use stage::rule_bits;
pub use traits::Traits;

/// A shader and its specialisation constants. It never holds a shape, so there are few of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PipelineKey {
    pub shader: Shader,
    /// By constant id. The first is the workgroup size.
    pub constants: [u32; CONSTANT_COUNT],
}

impl PipelineKey {
    pub const CONSTANTS: usize = CONSTANT_COUNT;

    pub fn new<C: ShaderConstants>(named: C, workgroup_size: u32) -> Self {
        let mut constants = [0; CONSTANT_COUNT];
        constants[0] = workgroup_size;
        named.store(&mut constants);
        Self { shader: C::SHADER, constants }
    }

    pub fn by_address(self) -> Self {
        Self { shader: self.shader.by_address(), ..self }
    }

    /// 1 if it samples an image, plus 2 if it stores to one.
    pub fn images(&self) -> usize {
        let samplers = [glsl::sample_image::Constants::SHADER, glsl::blit_image::Constants::SHADER];
        usize::from(samplers.contains(&self.shader)) + 2 * usize::from(self.storage_format() != 0)
    }

    pub fn workgroup_size(&self) -> i64 {
        self.constants[0].into()
    }
}
