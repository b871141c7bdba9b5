//! Turns a shader's specialisation constants into plain ones.
//!
//! SwiftShader optimises a module before it fixes those, and so would compile every form's code into
//! each pipeline. That takes twenty times as long.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::PipelineKey;
use super::glsl::Shader;
use super::glsl::pixel_stores::STORAGE_FORMAT_ID;

const HEADER_WORDS: usize = 5;

// The numbers of SPIR-V's instructions, and of one decoration.
const CONSTANT_TRUE: u32 = 41;
const CONSTANT_FALSE: u32 = 42;
const CONSTANT: u32 = 43;
const SPEC_CONSTANT_TRUE: u32 = 48;
const SPEC_CONSTANT: u32 = 50;
const SPEC_CONSTANT_OP: u32 = 52;
const TYPE_BOOL: u32 = 20;
const TYPE_IMAGE: u32 = 25;
const DECORATE: u32 = 71;
const ADD: u32 = 128;
const SUBTRACT: u32 = 130;
const MULTIPLY: u32 = 132;
const DIVIDE: u32 = 134;
const OR: u32 = 166;
const AND: u32 = 167;
const NOT: u32 = 168;
const SELECT: u32 = 169;
const EQUAL: u32 = 170;
const NOT_EQUAL: u32 = 171;
const ABOVE: u32 = 172;
const BELOW: u32 = 176;
const AT_MOST: u32 = 178;
const SHIFT_RIGHT: u32 = 194;
const BITWISE_OR: u32 = 197;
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
        let mut rest = &self.spirv()[HEADER_WORDS..];
        std::iter::from_fn(move || rest.split_off(..*rest.first()? as usize >> 16))
    }

    /// By constant id.
    pub fn constant_types(self) -> [ConstantType; PipelineKey::CONSTANTS] {
        let (mut ids, mut types) =
            (FxHashMap::default(), [ConstantType::Absent; PipelineKey::CONSTANTS]);
        for instruction in self.instructions() {
            match (instruction[0] & 0xffff, &instruction[1..]) {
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
    fn instructions(&self) -> impl Iterator<Item = Cow<'static, [u32]>> {
        self.shader.instructions().map(|instruction| match (instruction[0] & 0xffff, instruction) {
            (TYPE_IMAGE, [head @ .., FOR_STORAGE, _]) => {
                [head, &[FOR_STORAGE, self.storage_format()]].concat().into()
            }
            _ => instruction.into(),
        })
    }

    /// The shader's code, for a runtime that sets the constants itself.
    pub fn unspecialised(&self) -> Vec<u32> {
        let mut code = self.shader.spirv()[..HEADER_WORDS].to_vec();
        self.instructions().for_each(|instruction| code.extend(&*instruction));
        code
    }

    /// The shader's code with these constants in it.
    pub fn specialised(&self) -> Vec<u32> {
        let header = self.shader.spirv()[..HEADER_WORDS].to_vec();
        let (mut code, mut values, mut boolean) = (header, FxHashMap::default(), None);
        for instruction in self.instructions() {
            let operands = &instruction[1..];
            let value = match (instruction[0] & 0xffff, operands) {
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
                code.extend(&*instruction);
                continue;
            };
            values.insert(id, value);
            match (boolean == Some(kind), value) {
                (true, 0) => code.extend([3 << 16 | CONSTANT_FALSE, kind, id]),
                (true, _) => code.extend([3 << 16 | CONSTANT_TRUE, kind, id]),
                (false, _) => code.extend([4 << 16 | CONSTANT, kind, id, value]),
            }
        }
        code
    }
}

/// The driver evaluates any operation that is not listed here.
fn fold(op: u32, operands: &[u32]) -> Option<u32> {
    Some(match (op, operands) {
        (ADD, &[a, b]) => a.wrapping_add(b),
        (SUBTRACT, &[a, b]) => a.wrapping_sub(b),
        (MULTIPLY, &[a, b]) => a.wrapping_mul(b),
        (ABOVE, &[a, b]) => u32::from(a > b),
        (BELOW, &[a, b]) => u32::from(a < b),
        (SHIFT_RIGHT, &[a, b]) => a.checked_shr(b)?,
        (BITWISE_OR, &[a, b]) => a | b,
        (DIVIDE, &[a, b]) => a.checked_div(b)?,
        (OR, &[a, b]) => u32::from(a != 0 || b != 0),
        (AND, &[a, b]) => u32::from(a != 0 && b != 0),
        (NOT, &[a]) => u32::from(a == 0),
        (SELECT, &[chosen, a, b]) => [a, b][usize::from(chosen == 0)],
        (EQUAL, &[a, b]) => u32::from(a == b),
        (NOT_EQUAL, &[a, b]) => u32::from(a != b),
        (AT_MOST, &[a, b]) => u32::from(a <= b),
        _ => return None,
    })
}
