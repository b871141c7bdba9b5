//! Turns a shader's specialisation constants into plain ones.
//!
//! SwiftShader optimises a module before it fixes those, and so would compile every form's code into
//! each pipeline. That takes twenty times as long.

use rustc_hash::FxHashMap;

use super::Kernel;

const HEADER_WORDS: usize = 5;

// The numbers of SPIR-V's instructions, and of one decoration.
const CONSTANT_TRUE: u32 = 41;
const CONSTANT_FALSE: u32 = 42;
const CONSTANT: u32 = 43;
const SPEC_CONSTANT_TRUE: u32 = 48;
const SPEC_CONSTANT: u32 = 50;
const SPEC_CONSTANT_OP: u32 = 52;
const TYPE_BOOL: u32 = 20;
const DECORATE: u32 = 71;
const SPEC_ID: u32 = 1;

impl Kernel {
    /// The shader's code with these constants in it.
    pub fn specialised(&self) -> Vec<u32> {
        let (header, mut rest) = self.shader.spirv().split_at(HEADER_WORDS);
        let (mut code, mut values, mut boolean) = (header.to_vec(), FxHashMap::default(), None);
        while let Some((instruction, after)) =
            rest.first().map(|first| rest.split_at(*first as usize >> 16))
        {
            rest = after;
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
                (SPEC_CONSTANT_TRUE..=SPEC_CONSTANT, [_, id, ..]) => values.get(id).copied(),
                (SPEC_CONSTANT_OP, [_, _, op, ids @ ..]) => {
                    let known = ids.iter().map(|id| values.get(id).copied());
                    known.collect::<Option<Vec<_>>>().and_then(|known| fold(*op, &known))
                }
                _ => None,
            };
            let (Some(value), &[kind, id, ..]) = (value, operands) else {
                code.extend(instruction);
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
        (128, &[a, b]) => a.wrapping_add(b),
        (130, &[a, b]) => a.wrapping_sub(b),
        (134, &[a, b]) => a.checked_div(b)?,
        (166, &[a, b]) => u32::from(a != 0 || b != 0),
        (167, &[a, b]) => u32::from(a != 0 && b != 0),
        (168, &[a]) => u32::from(a == 0),
        (169, &[chosen, a, b]) => [a, b][usize::from(chosen == 0)],
        (170, &[a, b]) => u32::from(a == b),
        (171, &[a, b]) => u32::from(a != b),
        (178, &[a, b]) => u32::from(a <= b),
        _ => return None,
    })
}
