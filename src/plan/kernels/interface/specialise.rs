//! Turns a shader's specialisation constants into plain ones.
//!
//! SwiftShader optimises a module before it fixes those, and so would compile every form's code into
//! each pipeline. That takes twenty times as long.

use rustc_hash::FxHashMap;

use super::PipelineKey;
use super::glsl::Shader;
use super::glsl::pixel_stores::STORAGE_FORMAT_ID;
use super::prune::prune;
use super::spirv::op::*;
use super::spirv::{self, HEADER_WORDS, Instruction, fold};

/// The decoration that gives a constant its id.
const SPEC_ID: u32 = 1;
/// The operand of `TYPE_IMAGE` that marks a storage image.
const FOR_STORAGE: u32 = 2;

/// The type of a shader's specialisation constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum ConstantType {
    /// The shader has no constant with this id.
    Absent = 0,
    /// A 32-bit unsigned integer.
    U32 = 1,
    /// A bool, whose value is 0 or 1.
    Bool = 2,
}

impl Shader {
    fn instructions(self) -> impl Iterator<Item = &'static [u32]> {
        spirv::instructions(self.spirv())
    }

    /// By constant id.
    pub fn constant_types(self) -> [ConstantType; PipelineKey::CONSTANTS] {
        let (mut ids, mut types) =
            (FxHashMap::default(), [ConstantType::Absent; PipelineKey::CONSTANTS]);
        for instruction in self.instructions() {
            match (spirv::opcode(instruction), &instruction[1..]) {
                (DECORATE, &[id, SPEC_ID, at]) => _ = ids.insert(id, at as usize),
                (op @ SPEC_CONSTANT_TRUE..=SPEC_CONSTANT, [_, id, ..]) if ids.contains_key(id) => {
                    types[ids[id]] =
                        if op == SPEC_CONSTANT { ConstantType::U32 } else { ConstantType::Bool };
                }
                _ => {}
            }
        }
        types
    }
}

impl PipelineKey {
    /// SPIR-V's number for the format of its storage image, or 0 if it has none.
    pub fn storage_format(&self) -> u32 {
        self.constants[STORAGE_FORMAT_ID as usize]
    }

    /// The shader's instructions, with the format of its storage image.
    fn instructions(&self) -> impl Iterator<Item = Instruction<'static>> {
        self.shader.instructions().map(|instruction| {
            match (spirv::opcode(instruction), instruction) {
                (TYPE_IMAGE, [head @ .., FOR_STORAGE, _]) => {
                    [head, &[FOR_STORAGE, self.storage_format()]].concat().into()
                }
                _ => instruction.into(),
            }
        })
    }

    /// The shader's code, for a runtime that sets the constants itself.
    pub fn unspecialised(&self) -> Vec<u32> {
        self.module(self.instructions())
    }

    fn module<'a>(&self, instructions: impl IntoIterator<Item = Instruction<'a>>) -> Vec<u32> {
        let mut code = self.shader.spirv()[..HEADER_WORDS].to_vec();
        instructions.into_iter().for_each(|instruction| code.extend(&*instruction));
        code
    }

    /// The shader's code with these constants in it.
    pub fn specialised(&self) -> Vec<u32> {
        let (mut code, mut values, mut boolean) = (Vec::new(), FxHashMap::default(), None);
        for instruction in self.instructions() {
            let operands = &instruction[1..];
            let value = match (spirv::opcode(&instruction), operands) {
                (DECORATE, &[id, SPEC_ID, at]) => {
                    values.insert(id, self.constants[at as usize]);
                    continue;
                }
                (TYPE_BOOL, &[id]) => {
                    boolean = Some(id);
                    None
                }
                (CONSTANT, &[_, _, value]) => Some(value),
                (op @ (CONSTANT_TRUE | CONSTANT_FALSE), _) => Some((op == CONSTANT_TRUE).into()),
                (SPEC_CONSTANT_TRUE..=SPEC_CONSTANT, [_, id, ..]) => values.get(id).copied(),
                (SPEC_CONSTANT_OP, [_, _, op, ids @ ..]) => {
                    let known = ids.iter().map(|id| values.get(id).copied());
                    known.collect::<Option<Vec<_>>>().and_then(|known| fold(*op, &known))
                }
                _ => None,
            };
            let (Some(value), &[kind, id, ..]) = (value, operands) else {
                code.push(instruction);
                continue;
            };
            values.insert(id, value);
            code.push(match (boolean == Some(kind), value) {
                (true, 0) => spirv::instruction(CONSTANT_FALSE, [kind, id]),
                (true, _) => spirv::instruction(CONSTANT_TRUE, [kind, id]),
                (false, _) => spirv::instruction(CONSTANT, [kind, id, value]),
            });
        }
        self.module(prune(code, values))
    }
}
