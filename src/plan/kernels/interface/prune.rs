//! Removes the branches that a specialised shader never takes.
//!
//! A driver would remove them too, but only after it has parsed and analysed them, which is most of its time.

use rustc_hash::{FxHashMap, FxHashSet};

use super::spirv::{self, Instruction, fold, op};

struct Block<'a> {
    label: u32,
    /// It ends with a branch or a return, and just before that says where any construct that it begins is merged.
    body: Vec<Instruction<'a>>,
}

impl Block<'_> {
    /// The blocks that it branches to, or names as the end of its construct.
    fn targets(&self) -> impl Iterator<Item = u32> {
        let of = |instruction: &Instruction| match (spirv::opcode(instruction), &instruction[1..]) {
            (op::BRANCH | op::SELECTION_MERGE, &[to, ..]) => vec![to],
            (op::BRANCH_CONDITIONAL, &[_, a, b, ..]) | (op::LOOP_MERGE, &[a, b, ..]) => vec![a, b],
            (op::SWITCH, [_, cases @ ..]) => cases.iter().copied().step_by(2).collect(),
            _ => Vec::new(),
        };
        self.body.iter().rev().take(2).flat_map(of)
    }
}

/// `code` is a module's instructions, with one function. `values` has its scalar constants, by id.
pub fn prune(mut code: Vec<Instruction>, mut values: FxHashMap<u32, u32>) -> Vec<Instruction> {
    let first = code.iter().position(|own| spirv::opcode(own) == op::LABEL).unwrap_or(code.len());
    let (end, mut blocks) = (code.pop(), Vec::<Block>::new());
    for instruction in code.split_off(first) {
        match (spirv::opcode(&instruction), blocks.last_mut()) {
            (op::LABEL, _) | (_, None) => {
                blocks.push(Block { label: instruction[1], body: vec![instruction] })
            }
            (_, Some(block)) => block.body.push(instruction),
        }
    }
    let places: FxHashMap<_, _> =
        blocks.iter().enumerate().map(|(at, block)| (block.label, at)).collect();

    // A block comes after all that must run before it. So its values are known, and its edges cut, when it is reached.
    let (mut dead, mut cut_edges) = (FxHashSet::default(), FxHashSet::default());
    for at in 0..blocks.len() {
        let label = blocks[at].label;
        if dead.contains(&label) {
            continue;
        }
        for instruction in &mut blocks[at].body {
            if spirv::opcode(instruction) == op::PHI {
                let is_live = |pair: &&[u32]| {
                    !(dead.contains(&pair[1]) || cut_edges.contains(&(pair[1], label)))
                };
                let pairs = instruction[3..].chunks(2).filter(is_live).flatten();
                *instruction =
                    spirv::instruction(op::PHI, instruction[1..3].iter().chain(pairs).copied());
            }
            values.extend(value_of(instruction, &values));
        }
        if let Some((taken, skipped, unreached)) = decided(&blocks, &places, at, &values) {
            let body = &mut blocks[at].body;
            body.splice(body.len() - 2.., [spirv::instruction(op::BRANCH, [taken])]);
            cut_edges.insert((label, skipped));
            dead.extend(unreached);
        }
    }

    let (gone, live): (Vec<_>, Vec<_>) =
        blocks.into_iter().partition(|block| dead.contains(&block.label));
    let gone: FxHashSet<_> =
        gone.iter().flat_map(|block| &block.body).filter_map(|own| spirv::result_of(own)).collect();
    code.retain(|own| spirv::opcode(own) != op::DECORATE || !gone.contains(&own[1]));
    code.into_iter().chain(live.into_iter().flat_map(|block| block.body)).chain(end).collect()
}

/// An instruction's result and its value, if that is always the same.
fn value_of(instruction: &[u32], values: &FxHashMap<u32, u32>) -> Option<(u32, u32)> {
    let (id, known) = (spirv::result_of(instruction)?, |id: &u32| values.get(id).copied());
    let value = match (spirv::opcode(instruction), &instruction[3..]) {
        (op::PHI, pairs) => {
            pairs.iter().step_by(2).map(known).reduce(|all, own| all.filter(|_| all == own))??
        }
        (op::SELECT, [chosen, a, b]) => known(if known(chosen)? != 0 { a } else { b })?,
        (op::AND, [a, b]) if [a, b].map(known).contains(&Some(0)) => 0,
        (op::OR, [a, b]) if [a, b].map(known).contains(&Some(1)) => 1,
        (opcode, [a]) => fold(opcode, &[known(a)?])?,
        (opcode, [a, b]) => fold(opcode, &[known(a)?, known(b)?])?,
        _ => return None,
    };
    Some((id, value))
}

/// If a block ends with an `if` that is decided: the label that it goes to, the other, and the blocks that then never run.
///
/// Both arms must leave only at their end, since the `if` itself then goes.
fn decided(
    blocks: &[Block],
    places: &FxHashMap<u32, usize>,
    at: usize,
    values: &FxHashMap<u32, u32>,
) -> Option<(u32, u32, FxHashSet<u32>)> {
    let [.., construct, branch] = &blocks[at].body[..] else { return None };
    let (op::SELECTION_MERGE, op::BRANCH_CONDITIONAL) =
        (spirv::opcode(construct), spirv::opcode(branch))
    else {
        return None;
    };
    let [taken, skipped] =
        if *values.get(&branch[1])? != 0 { [branch[2], branch[3]] } else { [branch[3], branch[2]] };
    let merge = construct[1];
    let arm = |first: u32| {
        let (mut seen, mut pending, mut exits) = (FxHashSet::default(), vec![first], 0);
        while let Some(label) = pending.pop() {
            if label == merge {
                exits += 1;
            } else if seen.insert(label) {
                let block = &blocks[places[&label]];
                let targets = Vec::from_iter(block.targets());
                let leaves_early =
                    targets.is_empty() || (targets.len() > 1 && targets.contains(&merge));
                (label != blocks[at].label && !leaves_early).then(|| pending.extend(targets))?;
            }
        }
        (exits == 1).then_some(seen)
    };
    (taken != skipped).then_some(())?;
    Some((taken, skipped, arm(taken).and_then(|_| arm(skipped))?))
}
