//! Runs one invocation of a shader.

use std::ops::Range;

use rspirv::spirv::{BuiltIn, Op};
use rustc_hash::FxHashMap;

use super::arithmetic;
use super::memory::{Access, Accesses, Agent, Memory};
use super::shader::{PUSHED, REGISTERS, SHARED, Shader, Step};
use super::traffic::{Counter, Request};

/// The binding of the uniform buffer.
const PARAMETERS: u32 = 4;

pub struct Workgroup<'a> {
    pub memory: &'a mut Memory,
    pub counter: Option<&'a mut Counter>,
    pub bindings: &'a [Range<u64>],
    pub pushed: &'a [u32],
    pub shared: Vec<u32>,
    pub shared_accesses: Accesses,
    /// The declaration through which each invocation first reached each word of the destination.
    pub declarations: FxHashMap<(Agent, usize), u32>,
}

pub struct Invocation<'a> {
    shader: &'a Shader,
    registers: Vec<u32>,
    agent: Agent,
    member: u32,
    /// How often each step has accessed memory, if traffic is counted.
    accesses: FxHashMap<usize, u32>,
    next: usize,
    /// Where the current block starts.
    block: usize,
    /// Words on their way into registers.
    moving: Vec<u32>,
}

impl<'a> Invocation<'a> {
    pub fn new(shader: &'a Shader) -> Self {
        Self {
            shader,
            registers: shader.registers.clone(),
            agent: 0, member: 0, accesses: FxHashMap::default(),
            next: 0,
            block: 0,
            moving: Vec::new(),
        }
    }

    pub fn start(&mut self, agent: Agent, grid: [u32; 2], place: [u32; 2], member: u32) {
        (self.agent, self.member, self.next, self.block) = (agent, member, 1, 0);
self.accesses.clear();
        for &(built_in, at) in &self.shader.built_ins {
            self.registers[at..at + 3].copy_from_slice(&match built_in {
                BuiltIn::NumWorkgroups => [grid[0], grid[1], 1],
                BuiltIn::WorkgroupId => [place[0], place[1], 0],
                BuiltIn::LocalInvocationId => [member, 0, 0],
                _ => panic!("{built_in:?} is not interpreted"),
            });
        }
    }

    /// Goes on to the next barrier, and says which that is; or to the end.
    pub fn run(&mut self, workgroup: &mut Workgroup) -> Option<usize> {
        loop {
            let step = &self.shader.steps[self.next];
            self.next += 1;
            match (step.op, &step.operands[..]) {
                (Op::Return, _) => return None,
                (Op::ControlBarrier, _) => return Some(self.next),
                (Op::Branch, &[label]) => self.jump(label),
                (Op::BranchConditional, &[condition, yes, no]) => {
                    self.jump(if self.lane(condition, 0) != 0 { yes } else { no })
                }
                (Op::Switch, [selector, otherwise, cases @ ..]) => {
                    let case = cases.chunks(2).find(|case| case[0] == self.lane(*selector, 0));
                    self.jump(case.map_or(*otherwise, |case| case[1]))
                }
                _ => self.compute(step, workgroup),
            }
        }
    }

    fn slot(&self, id: u32) -> Range<usize> {
        self.shader.slots[id as usize].clone()
    }

    fn lane(&self, id: u32, lane: usize) -> u32 {
        self.registers[self.slot(id).start + lane]
    }

    /// A block's phis all take their values at once.
    fn jump(&mut self, label: u32) {
        let Shader { labels, steps, .. } = self.shader;
        let (from, mut start) = (self.block, None);
        self.block = labels[label as usize];
        self.next = self.block + 1;
        self.moving.clear();
        while let Step { op: Op::Phi, result, operands } = &steps[self.next] {
            let source = operands.chunks(2).find(|pair| labels[pair[1] as usize] == from).unwrap();
            self.moving.extend_from_slice(&self.registers[self.slot(source[0])]);
            (start, self.next) = (start.or(Some(result.start)), self.next + 1);
        }
        self.registers[start.unwrap_or(0)..][..self.moving.len()].copy_from_slice(&self.moving);
    }

    fn compute(&mut self, Step { op, result, operands }: &Step, workgroup: &mut Workgroup) {
        let (shader, op) = (self.shader, *op);
        let part = |whole: u32, path: &[u32]| {
            shader.offset(shader.type_of[whole as usize], path.iter().copied()) as usize
        };
        match (op, &operands[..]) {
            (Op::AccessChain, [base, path @ ..]) => {
                let offset =
                    shader.offset(shader.target_of(*base), path.iter().map(|&id| self.lane(id, 0)));
                let word = (offset + u64::from(self.lane(*base, 1))).try_into().unwrap_or(u32::MAX);
                self.set(result, |this, lane| [this.lane(*base, 0), word][lane]);
            }
            (Op::Load, [pointer, ..]) => self.set(result, |this, lane| {
                this.touch(workgroup, *pointer, lane, Access::Read, |old| old)
            }),
            (Op::Store, [pointer, value, ..]) => {
                for lane in 0..self.slot(*value).len() {
                    let word = self.lane(*value, lane);
                    self.touch(workgroup, *pointer, lane, Access::Write, |_| word);
                }
            }
            (
                Op::AtomicAnd | Op::AtomicOr | Op::AtomicSMin | Op::AtomicSMax | Op::AtomicExchange | Op::AtomicIAdd | Op::AtomicUMin | Op::AtomicUMax,
                &[pointer, _, _, value],
            ) => {
                let word = self.lane(value, 0);
                let change = |old| arithmetic::core(op, [old, word, 0]);
                self.set(result, |this, _| {
                    this.touch(workgroup, pointer, 0, Access::Atomic, change)
                });
            }
            (Op::CompositeConstruct, parts) => {
                parts.iter().fold(result.start, |at, &part| self.put(part, at));
            }
            (Op::CompositeExtract, [whole, path @ ..]) => {
                let first = part(*whole, path);
                self.set(result, |this, lane| this.lane(*whole, first + lane));
            }
            (Op::CompositeInsert, [value, whole, path @ ..]) => {
                self.put(*whole, result.start);
                self.put(*value, result.start + part(*whole, path));
            }
            (Op::VectorShuffle, [a, b, picks @ ..]) => self.set(result, |this, lane| {
                let picked = this.slot(*a).chain(this.slot(*b)).nth(picks[lane] as usize);
                picked.map_or(super::memory::GARBAGE, |at| this.registers[at])
            }),
            (Op::All | Op::Any, &[vector]) => self.set(result, |this, _| {
                let lanes = &this.registers[this.slot(vector)];
                (if op == Op::All { !lanes.contains(&0) } else { lanes.contains(&1) }).into()
            }),
            (Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended, &[a, b]) => {
                let width = result.len() / 2;
                self.set(result, |this, at| {
                    arithmetic::wide(op, this.lane(a, at % width), this.lane(b, at % width))
                        [at / width]
                });
            }
            (Op::ExtInst, [_, number, ids @ ..]) => {
                self.set(result, |this, lane| arithmetic::extended(*number, this.lanes(ids, lane)))
            }
            (_, ids) => self.set(result, |this, lane| arithmetic::core(op, this.lanes(ids, lane))),
        }
    }

    fn lanes(&self, ids: &[u32], lane: usize) -> [u32; 3] {
        let of = |at: usize| ids.get(at).map_or(0, |&id| self.lane(id, lane));
        [of(0), of(1), of(2)]
    }

    fn set(&mut self, result: &Range<usize>, mut word: impl FnMut(&mut Self, usize) -> u32) {
        for lane in 0..result.len() {
            self.registers[result.start + lane] = word(self, lane);
        }
    }

    /// Copies a value to the registers from `at` on, and returns where it ends.
    fn put(&mut self, id: u32, at: usize) -> usize {
        let slot = self.slot(id);
        self.registers.copy_within(slot.clone(), at);
        at + slot.len()
    }

    /// The request that this step's access belongs to. A vector's words after the first are in the same one.
    fn request(&mut self, lane: usize) -> Request {
        let count = self.accesses.entry(self.next).or_default();
        *count += u32::from(lane == 0);
        Request::new(self.member, self.next, *count - 1)
    }

    /// As [`Memory::touch`], for a word of what a pointer points to.
    fn touch(
        &mut self,
        workgroup: &mut Workgroup,
        pointer: u32,
        lane: usize,
        access: Access,
        change: impl FnOnce(u32) -> u32,
    ) -> u32 {
        let at = self.lane(pointer, 1) as usize + lane;
        let word = match self.lane(pointer, 0) {
            PUSHED => return workgroup.pushed[at],
            REGISTERS => &mut self.registers[at],
            SHARED => {
                if let Some(counter) = &mut workgroup.counter { counter.add_shared(self.request(lane), at); }
if !workgroup.memory.allows_races { workgroup.shared_accesses.add(at as u64, 0..4, access, self.agent); }
                &mut workgroup.shared[at]
            }
            space => {
                let binding = space & 0xff;
                // Without `Aliased`, a compiler may assume that two declarations reach different words.
                let first = (binding == 1)
                    .then(|| *workgroup.declarations.entry((self.agent, at)).or_insert(space));
                assert!(first.is_none_or(|first| first == space), "an alias of word {at}");
                let bound = &workgroup.bindings[binding as usize];
                let start = bound.start + 4 * at as u64;
                assert!(
                    start + 4 <= bound.end,
                    "a stray {access:?} of word {at} of binding {binding}"
                );
if let Some(counter) = workgroup.counter.as_mut().filter(|_| binding != PARAMETERS) { counter.add_global(self.request(lane), access, start); }
                return workgroup.memory.touch(start..start + 4, access, self.agent, change);
            }
        };
        std::mem::replace(word, change(*word))
    }
}
