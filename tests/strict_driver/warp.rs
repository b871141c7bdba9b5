//! Runs up to 32 invocations of a shader side by side. Those that have branched furthest back go first, and the others
//! wait for them.

use std::array::from_fn;
use std::ops::Range;

use rspirv::spirv::{BuiltIn, Op};
use rustc_hash::FxHashMap;

use super::arithmetic;
use super::memory::{Access, Agent, GARBAGE};
use super::shader::{PUSHED, REGISTERS, Shader, Step};
use super::traffic::Request;
use super::workgroup::Workgroup;

pub const WIDTH: usize = 32;
/// A word for each invocation.
pub type Words = [u32; WIDTH];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    /// Each with the next step.
    Ready(usize),
    AtBarrier(usize),
    Finished,
}

pub struct Warp<'a> {
    shader: &'a Shader,
    registers: Vec<Words>,
    states: [State; WIDTH],
    /// Ones for the invocations that take the current step, and the first of those.
    active: Words,
    leader: usize,
    first_member: u32,
    first_agent: Agent,
    /// How often each step has accessed memory.
    accesses: FxHashMap<usize, Words>,
    /// Words on their way into registers.
    moving: Vec<Words>,
}

impl<'a> Warp<'a> {
    pub fn new(shader: &'a Shader) -> Self {
        let registers = shader.registers.iter().map(|&word| [word; WIDTH]).collect();
        let (active, leader, first_member, first_agent, accesses, moving) = Default::default();
        let states = [State::Finished; WIDTH];
        Self {
            shader,
            registers,
            states,
            active,
            leader,
            first_member,
            first_agent,
            accesses,
            moving,
        }
    }

    pub fn start(
        &mut self,
        first_agent: Agent,
        grid: [u32; 2],
        place: [u32; 2],
        first_member: u32,
    ) {
        (self.first_agent, self.first_member) = (first_agent, first_member);
        let members: Words = from_fn(|at| first_member + at as u32);
        self.states = members.map(|own| {
            if own < self.shader.workgroup_size { State::Ready(0) } else { State::Finished }
        });
        self.accesses.clear();
        for &(built_in, at) in &self.shader.built_ins {
            self.registers[at..at + 3].copy_from_slice(&match built_in {
                BuiltIn::NumWorkgroups => [grid[0], grid[1], 1].map(|word| [word; WIDTH]),
                BuiltIn::WorkgroupId => [place[0], place[1], 0].map(|word| [word; WIDTH]),
                BuiltIn::LocalInvocationId => [members, [0; WIDTH], [0; WIDTH]],
                _ => panic!("{built_in:?} is not interpreted"),
            });
        }
    }

    /// Goes on to the next barrier, and says which that is; or to the end.
    pub fn run(&mut self, workgroup: &mut Workgroup) -> Option<usize> {
        for state in &mut self.states {
            if let State::AtBarrier(next) = *state {
                *state = State::Ready(next);
            }
        }
        while let Some(first @ State::Ready(next)) = self.states.iter().copied().min() {
            self.activate(self.states.map(|state| state == first));
            self.run_block(next, workgroup);
        }
        let members =
            &self.states[..WIDTH.min((self.shader.workgroup_size - self.first_member) as usize)];
        assert!(
            members.iter().all(|state| *state == members[0]),
            "members wait at different barriers"
        );
        if let State::AtBarrier(next) = members[0] { Some(next) } else { None }
    }

    fn activate(&mut self, chosen: [bool; WIDTH]) {
        self.active = chosen.map(|is_chosen| if is_chosen { u32::MAX } else { 0 });
        self.leader = chosen.iter().position(|&is_chosen| is_chosen).unwrap();
    }

    fn members(&self) -> impl Iterator<Item = usize> + use<> {
        let active = self.active;
        (0..WIDTH).filter(move |&at| active[at] != 0)
    }

    fn stop(&mut self, state: State) {
        self.members().for_each(|at| self.states[at] = state);
    }

    fn run_block(&mut self, first: usize, workgroup: &mut Workgroup) {
        for (at, step) in self.shader.steps.iter().enumerate().skip(first) {
            let labels = match (step.op, &step.operands[..]) {
                (Op::Label | Op::Phi | Op::MemoryBarrier, _) => continue,
                (Op::Return, _) => return self.stop(State::Finished),
                (Op::ControlBarrier, _) => return self.stop(State::AtBarrier(at + 1)),
                (Op::Branch, &[label]) => [label; WIDTH],
                (Op::BranchConditional, &[condition, yes, no]) => {
                    self.word(condition, 0).map(|own| if own != 0 { yes } else { no })
                }
                (Op::Switch, [selector, otherwise, cases @ ..]) => {
                    self.word(*selector, 0).map(|own| {
                        cases
                            .chunks(2)
                            .find(|case| case[0] == own)
                            .map_or(*otherwise, |case| case[1])
                    })
                }
                _ => {
                    self.compute(at, step, workgroup);
                    continue;
                }
            };
            let mut pending = self.active.map(|own| own != 0);
            while let Some(label) = pending.iter().position(|&own| own).map(|leader| labels[leader])
            {
                self.activate(from_fn(|own| pending[own] && labels[own] == label));
                pending = from_fn(|own| pending[own] && labels[own] != label);
                self.jump(step.block, label);
            }
            return;
        }
    }

    /// A block's phis all take their values at once.
    fn jump(&mut self, from: u32, label: u32) {
        let block = self.shader.labels[label as usize];
        let phis = self.shader.steps[block + 1..].iter().take_while(|step| step.op == Op::Phi);
        self.moving.clear();
        for Step { operands, .. } in phis {
            let source = operands.chunks(2).find(|pair| pair[1] == from).unwrap();
            self.moving.extend_from_slice(&self.registers[self.slot(source[0])]);
        }
        let first = self.shader.steps[block + 1].result.start;
        self.set(&(first..first + self.moving.len()), |this, word| this.moving[word]);
        self.stop(State::Ready(block));
    }

    fn slot(&self, id: u32) -> Range<usize> {
        self.shader.slots[id as usize].clone()
    }

    fn word(&self, id: u32, word: usize) -> &Words {
        &self.registers[self.slot(id).start + word]
    }

    /// The word, if all active invocations have the same.
    fn uniform(&self, id: u32, word: usize) -> Option<u32> {
        let words = self.word(id, word);
        let differences = words
            .iter()
            .zip(self.active)
            .fold(0, |all, (own, active)| all | (own ^ words[self.leader]) & active);
        (differences == 0).then_some(words[self.leader])
    }

    fn compute(
        &mut self,
        at: usize,
        Step { op, result, operands, .. }: &Step,
        workgroup: &mut Workgroup,
    ) {
        let (shader, op) = (self.shader, *op);
        let part = |whole: u32, path: &[u32]| {
            shader.offset(shader.type_of[whole as usize], path.iter().copied()) as usize
        };
        match (op, &operands[..]) {
            (Op::AccessChain, [base, path @ ..]) => {
                let of_member = |member: usize| {
                    let offset = shader.offset(
                        shader.target_of(*base),
                        path.iter().map(|&id| self.word(id, 0)[member]),
                    );
                    (offset + u64::from(self.word(*base, 1)[member])).try_into().unwrap_or(u32::MAX)
                };
                let mut words = [of_member(self.leader); WIDTH];
                if self.uniform(*base, 1).is_none()
                    || path.iter().any(|&id| self.uniform(id, 0).is_none())
                {
                    self.members().for_each(|member| words[member] = of_member(member));
                }
                self.set(result, |this, word| if word == 0 { *this.word(*base, 0) } else { words });
            }
            // An image's value is the number of its binding.
            (Op::Load, &[pointer, ..])
                if Workgroup::is_image(self.word(pointer, 0)[self.leader]) =>
            {
                self.set(result, |this, _| this.word(pointer, 0).map(|space| space & 0xff))
            }
            (Op::ImageFetch | Op::ImageWrite, &[image, place, value, ..]) => {
                let mut fetched = [[0.0; 4]; WIDTH];
                for member in self.members() {
                    let count = &mut self.accesses.entry(at).or_default()[member];
                    *count += 1;
                    let request =
                        Request { first_member: self.first_member, step: at, repeat: *count };
                    let (binding, by) =
                        (self.word(image, 0)[member], (self.first_agent + member as u64, request));
                    let place = from_fn(|word| self.word(place, word)[member]);
                    match op {
                        Op::ImageFetch => fetched[member] = workgroup.fetch(binding, place, by),
                        _ => workgroup.store(
                            binding,
                            place,
                            from_fn(|word| f32::from_bits(self.word(value, word)[member])),
                            by,
                        ),
                    }
                }
                self.set(result, |_, word| fetched.map(|own| own[word].to_bits()));
            }
            (Op::Transpose, &[square]) => {
                self.set(result, |this, word| *this.word(square, word % 4 * 4 + word / 4))
            }
            (Op::Load, &[pointer, ..]) => self.set(result, |this, word| {
                this.touch(workgroup, (at, pointer, word), Access::Read, |_, old| old)
            }),
            (Op::Store, &[pointer, value, ..]) => {
                for word in 0..self.slot(value).len() {
                    let new = *self.word(value, word);
                    self.touch(workgroup, (at, pointer, word), Access::Write, |member, _| {
                        new[member]
                    });
                }
            }
            (
                Op::AtomicAnd
                | Op::AtomicOr
                | Op::AtomicExchange
                | Op::AtomicIAdd
                | Op::AtomicSMin
                | Op::AtomicSMax
                | Op::AtomicUMin
                | Op::AtomicUMax,
                &[pointer, _, _, value],
            ) => {
                let given = *self.word(value, 0);
                let change = |member: usize, old| arithmetic::atomic(op, old, given[member]);
                self.set(result, |this, _| {
                    this.touch(workgroup, (at, pointer, 0), Access::Atomic, change)
                });
            }
            (Op::CompositeConstruct, parts) => {
                parts.iter().fold(result.start, |at, &part| self.put(part, at));
            }
            (Op::CompositeExtract, [whole, path @ ..]) => {
                let first = part(*whole, path);
                self.set(result, |this, word| *this.word(*whole, first + word));
            }
            (Op::CompositeInsert, [value, whole, path @ ..]) => {
                self.put(*whole, result.start);
                self.put(*value, result.start + part(*whole, path));
            }
            (Op::VectorShuffle, [a, b, picks @ ..]) => self.set(result, |this, word| {
                let picked = this.slot(*a).chain(this.slot(*b)).nth(picks[word] as usize);
                picked.map_or([GARBAGE; WIDTH], |at| this.registers[at])
            }),
            (Op::All | Op::Any, &[vector]) => self.set(result, |this, _| {
                let op = if op == Op::All { Op::LogicalAnd } else { Op::LogicalOr };
                let words = this.registers[this.slot(vector)].iter().copied();
                words
                    .reduce(|all, own| arithmetic::core(op, [&all, &own, &own], &this.active))
                    .unwrap()
            }),
            (Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended, &[a, b]) => {
                let width = result.len() / 2;
                self.set(result, |this, at| {
                    let [a, b] = [a, b].map(|id| this.word(id, at % width));
                    from_fn(|member| arithmetic::wide(op, a[member], b[member])[at / width])
                });
            }
            (Op::VectorTimesScalar, &[vector, scalar]) => self.set(result, |this, word| {
                let [a, b] = [this.word(vector, word), this.word(scalar, 0)];
                arithmetic::core(Op::FMul, [a, b, b], &this.active)
            }),
            (Op::ExtInst, [_, number, ids @ ..]) => self
                .set(result, |this, word| arithmetic::extended(*number, this.operands(ids, word))),
            (_, ids) => self.set(result, |this, word| {
                arithmetic::core(op, this.operands(ids, word), &this.active)
            }),
        }
    }

    fn operands(&self, ids: &[u32], word: usize) -> [&Words; 3] {
        from_fn(|at| self.word(ids[at.min(ids.len() - 1)], word))
    }

    fn set(&mut self, result: &Range<usize>, mut words: impl FnMut(&mut Self, usize) -> Words) {
        for word in 0..result.len() {
            let (new, active) = (words(self, word), &self.active);
            let own = &mut self.registers[result.start + word];
            *own = from_fn(|member| own[member] & !active[member] | new[member] & active[member]);
        }
    }

    /// Copies a value to the registers from `at` on, and returns where it ends.
    fn put(&mut self, id: u32, at: usize) -> usize {
        let to = at..at + self.slot(id).len();
        self.set(&to, |this, word| *this.word(id, word));
        to.end
    }

    /// Replaces a word of what a step's pointer points to by what `change` makes of it for each invocation, and returns
    /// the old ones.
    fn touch(
        &mut self,
        workgroup: &mut Workgroup,
        (step, pointer, word): (usize, u32, usize),
        access: Access,
        change: impl Fn(usize, u32) -> u32,
    ) -> Words {
        let (space, places) = (self.word(pointer, 0)[self.leader], *self.word(pointer, 1));
        match (space, self.uniform(pointer, 1).map(|at| at as usize + word)) {
            (PUSHED, Some(at)) => return [workgroup.pushed[at]; WIDTH],
            (REGISTERS, Some(at)) => {
                let old = self.registers[at];
                self.set(&(at..at + 1), |_, _| from_fn(|member| change(member, old[member])));
                return old;
            }
            (_, Some(at)) if Workgroup::is_parameters(space) => {
                return [workgroup.parameter(at); WIDTH];
            }
            _ => {}
        }
        let (mut old, members) = ([GARBAGE; WIDTH], self.members());
        let counts = self.accesses.entry(step).or_default();
        for member in members {
            let (at, change) = (places[member] as usize + word, |old| change(member, old));
            // A vector's words after the first are in the same request.
            counts[member] += u32::from(word == 0);
            old[member] = match space {
                PUSHED => panic!("an index into the push constants differs between invocations"),
                REGISTERS => {
                    let own = &mut self.registers[at][member];
                    std::mem::replace(own, change(*own))
                }
                _ => {
                    let request =
                        Request { first_member: self.first_member, step, repeat: counts[member] };
                    workgroup.touch(
                        (space, at),
                        access,
                        (self.first_agent + member as u64, request),
                        change,
                    )
                }
            };
        }
        old
    }
}
