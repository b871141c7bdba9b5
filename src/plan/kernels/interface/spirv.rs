//! The little that specialising needs to know of SPIR-V.

use std::borrow::Cow;

/// Its first word has its length and its opcode.
pub type Instruction<'a> = Cow<'a, [u32]>;

pub const HEADER_WORDS: usize = 5;

pub mod op {
    pub const TYPE_BOOL: u32 = 20;
    pub const TYPE_IMAGE: u32 = 25;
    pub const CONSTANT_TRUE: u32 = 41;
    pub const CONSTANT_FALSE: u32 = 42;
    pub const CONSTANT: u32 = 43;
    pub const SPEC_CONSTANT_TRUE: u32 = 48;
    pub const SPEC_CONSTANT: u32 = 50;
    pub const SPEC_CONSTANT_OP: u32 = 52;
    pub const STORE: u32 = 62;
    pub const ARRAY_LENGTH: u32 = 68;
    pub const DECORATE: u32 = 71;
    pub const IMAGE_WRITE: u32 = 99;
    pub const ADD: u32 = 128;
    pub const SUBTRACT: u32 = 130;
    pub const MULTIPLY: u32 = 132;
    pub const DIVIDE: u32 = 134;
    pub const OR: u32 = 166;
    pub const AND: u32 = 167;
    pub const NOT: u32 = 168;
    pub const SELECT: u32 = 169;
    pub const EQUAL: u32 = 170;
    pub const NOT_EQUAL: u32 = 171;
    pub const ABOVE: u32 = 172;
    pub const BELOW: u32 = 176;
    pub const AT_MOST: u32 = 178;
    pub const SHIFT_RIGHT: u32 = 194;
    pub const SHIFT_LEFT: u32 = 196;
    pub const BITWISE_OR: u32 = 197;
    pub const BITWISE_AND: u32 = 199;
    pub const CONTROL_BARRIER: u32 = 224;
    pub const MEMORY_BARRIER: u32 = 225;
    pub const ATOMIC_STORE: u32 = 228;
    pub const PHI: u32 = 245;
    pub const LOOP_MERGE: u32 = 246;
    pub const SELECTION_MERGE: u32 = 247;
    pub const LABEL: u32 = 248;
    pub const BRANCH: u32 = 249;
    pub const BRANCH_CONDITIONAL: u32 = 250;
    pub const SWITCH: u32 = 251;
}

pub fn instructions(module: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = module.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || rest.split_off(..(*rest.first()? as usize >> 16).max(1)))
}

/// Whether a shader asks how many elements a binding holds.
pub fn measures_arrays(module: &[u32]) -> bool {
    instructions(module).any(|own| opcode(own) == op::ARRAY_LENGTH)
}

pub fn opcode(instruction: &[u32]) -> u32 {
    instruction[0] & 0xffff
}

pub fn instruction(opcode: u32, operands: impl IntoIterator<Item = u32>) -> Instruction<'static> {
    let mut words = Vec::from_iter([opcode].into_iter().chain(operands));
    words[0] |= (words.len() as u32) << 16;
    words.into()
}

/// The id of the value that an instruction in a function makes, if it makes one.
pub fn result_of(instruction: &[u32]) -> Option<u32> {
    use op::*;
    match opcode(instruction) {
        STORE
        | IMAGE_WRITE
        | CONTROL_BARRIER
        | MEMORY_BARRIER
        | ATOMIC_STORE
        | LOOP_MERGE..=SWITCH => None,
        _ => instruction.get(2).copied(),
    }
}

/// The driver evaluates any operation that is not listed here.
pub fn fold(opcode: u32, operands: &[u32]) -> Option<u32> {
    use op::*;
    Some(match (opcode, operands) {
        (ADD, &[a, b]) => a.wrapping_add(b),
        (SUBTRACT, &[a, b]) => a.wrapping_sub(b),
        (MULTIPLY, &[a, b]) => a.wrapping_mul(b),
        (ABOVE, &[a, b]) => u32::from(a > b),
        (BELOW, &[a, b]) => u32::from(a < b),
        (SHIFT_RIGHT, &[a, b]) => a.checked_shr(b)?,
        (SHIFT_LEFT, &[a, b]) => a.checked_shl(b)?,
        (BITWISE_OR, &[a, b]) => a | b,
        (BITWISE_AND, &[a, b]) => a & b,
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
