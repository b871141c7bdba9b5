//! `load_lengths.comp`: one workgroup reads some lengths, and computes all the words that depend on them.

use crate::graph::{Evaluator, Expr, Instruction, LengthLoad, Operator, Register, Unknown};
use crate::map::{IndexRule, Slot};
use crate::plan::kernels::interface::rule_bits;
use crate::plan::kernels::prelude::*;
use glsl::load_lengths::*;

/// Every other task must have placed its words.
pub fn dispatch(load: LengthLoad, tensor: Binding, target: &Target) -> Dispatch {
    let table = &mut *target.slots.words.borrow_mut();
    let (group, mut evaluator) = (table.group(load.number), Evaluator::for_device());
    let results = Vec::from_iter(group.words.iter().map(|(at, word)| (*at, evaluator.add(word))));
    // Each register is a word after the results.
    let first_register = group.bytes as usize / 4;
    let levels = levels(&evaluator.instructions, &results, first_register);
    let bytes =
        4 * (first_register + evaluator.instructions.len()).max(1).next_multiple_of(4) as u64;
    (group.bytes, group.bound_bytes) = (bytes, group.bound_bytes.max(bytes));

    let (mut program, mut start) = (Vec::new(), levels.len() as i64);
    for level in &levels {
        program.extend([start, start + level.len() as i64, 0, 0].map(Expr::from));
        start += level.len() as i64;
    }
    let rule = rule_bits(load.dtype, IndexRule { wrap_negative: false, clamp: load.clamps });
    let [first, count, bound] = [load.first, load.count, load.bound].map(|own| own as i64);
    let words = Parameters::of([first, count, bound + 1, rule, levels.len() as i64]);
    program.extend(levels.into_iter().flatten().flatten());

    let written = |slot, size| Some(Binding { slot, offset: 0, size, writes: true });
    let lengths = written(Slot::Lengths, 4 * (first + count).max(1) as u64);
    let bindings = [
        Some(table.place(program)),
        written(Slot::Words(load.number), bytes),
        Some(tensor),
        lengths,
    ];
    target.dispatch(pipeline(target), bindings, words, 1)
}

/// Each instruction in the earliest level that its operands allow. The last level copies each result to its place.
fn levels(
    instructions: &[Instruction],
    results: &[(usize, Register)],
    first_register: usize,
) -> Vec<Vec<[Expr; 4]>> {
    let word = |register: Register| Expr::from((first_register + register) as i64);
    let operand = |register: Register, flag: i64| match &instructions[register] {
        Instruction::Given(number) => (number.clone(), 0),
        _ => (word(register), flag),
    };
    let (mut levels, mut depths) = (Vec::<Vec<_>>::new(), Vec::<usize>::new());
    for (register, instruction) in instructions.iter().enumerate() {
        let (depth, encoded) = match *instruction {
            Instruction::Unknown(Unknown::Loaded(at)) => {
                (1, Some([LENGTH.into(), word(register), (at as i64).into(), 0.into()]))
            }
            Instruction::Apply(operator, [a, b]) => {
                let ((first, one), (second, other)) =
                    (operand(a, FIRST_IS_WORD), operand(b, SECOND_IS_WORD));
                let encoded =
                    [(code(operator) | one | other).into(), word(register), first, second];
                (1 + depths[a].max(depths[b]), Some(encoded))
            }
            _ => (0, None),
        };
        depths.push(depth);
        levels.resize_with(levels.len().max(depth), Vec::new);
        encoded.into_iter().for_each(|encoded| levels[depth - 1].push(encoded));
    }
    let copy = |&(at, register): &(usize, Register)| {
        let (value, flag) = operand(register, FIRST_IS_WORD);
        [(COPY | flag).into(), (at as i64).into(), value, 0.into()]
    };
    levels.push(results.iter().map(copy).collect());
    levels
}

fn code(operator: Operator) -> i64 {
    match operator {
        Operator::Add => ADD,
        Operator::Multiply => MULTIPLY,
        Operator::Divide => DIVIDE,
        Operator::Minimum => MINIMUM,
        Operator::Reciprocal => RECIPROCAL,
    }
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants {})
}
