//! A specialised SPIR-V module of one function, laid out for interpreting. Every value is a run of
//! words in one file of registers.

use std::ops::Range;

use rspirv::binary::Assemble;
use rspirv::spirv::{BuiltIn, Decoration, ImageFormat, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::memory::GARBAGE;

// A pointer is a space and a word in it. Any other space has a binding's number in its low byte, and the id of
// the declaration above that.
pub const REGISTERS: u32 = 100;
pub const SHARED: u32 = 101;
pub const PUSHED: u32 = 102;

#[derive(Clone, Default)]
pub struct Type {
    pub words: usize,
    /// A structure's members, an array's or a vector's element, or a pointer's target.
    pub parts: Vec<u32>,
    /// `None` unless it is an array or a vector.
    pub length: Option<u32>,
}

pub struct Step {
    pub op: Op,
    /// The label of its block.
    pub block: u32,
    pub result: Range<usize>,
    pub operands: Vec<u32>,
}

#[derive(Default)]
pub struct Shader {
    // By id.
    pub types: Vec<Type>,
    pub type_of: Vec<u32>,
    pub slots: Vec<Range<usize>>,
    pub labels: Vec<usize>,

    pub steps: Vec<Step>,
    /// The file as an invocation first has it.
    pub registers: Vec<u32>,
    pub built_ins: Vec<(BuiltIn, usize)>,
    pub shared_words: usize,
    pub workgroup_size: u32,
    pub storage_format: Option<ImageFormat>,
}

impl Shader {
    pub fn new(code: &[u32]) -> Self {
        let ids = code[3] as usize;
        let mut shader = Self {
            types: vec![Type::default(); ids],
            type_of: vec![0; ids],
            slots: vec![0..0; ids],
            labels: vec![0; ids],
            ..Self::default()
        };
        let (module, mut decorations) =
            (rspirv::dr::load_words(code).unwrap(), FxHashMap::default());
        for instruction in module.all_inst_iter() {
            let (op, id) = (instruction.class.opcode, instruction.result_id.unwrap_or(0));
            let operands: Vec<_> =
                instruction.operands.iter().flat_map(Assemble::assemble).collect();
            let result = shader.add_value(id, instruction.result_type);
            let decoration = |kind: Decoration| decorations.get(&(id, kind as u32)).copied();
            let built_in = decoration(Decoration::BuiltIn).and_then(BuiltIn::from_u32);
            let value = match (op, &operands[..]) {
                (Op::Constant, _) => operands,
                (Op::ConstantTrue, _) => vec![1],
                (Op::ConstantFalse | Op::ConstantNull, _) => vec![0; result.len()],
                (Op::ConstantComposite | Op::SpecConstantComposite, parts) => {
                    parts.iter().flat_map(|&part| shader.constant(part)).copied().collect()
                }
                (Op::Variable, &[class]) => {
                    shader.add_variable(id, class, decoration(Decoration::Binding), built_in)
                }
                (Op::Decorate, &[target, kind, value]) => {
                    decorations.insert((target, kind), value);
                    continue;
                }
                _ => {
                    let last = shader.steps.last().map_or(0, |step| step.block);
                    shader.add_other(
                        id,
                        Step {
                            op,
                            block: if op == Op::Label { id } else { last },
                            result,
                            operands,
                        },
                    );
                    continue;
                }
            };
            if built_in == Some(BuiltIn::WorkgroupSize) {
                shader.workgroup_size = value[0];
            }
            shader.registers[result].copy_from_slice(&value);
        }
        shader
    }

    fn constant(&self, id: u32) -> &[u32] {
        &self.registers[self.slots[id as usize].clone()]
    }

    fn add_registers(&mut self, words: usize) -> Range<usize> {
        self.registers.resize(self.registers.len() + words, GARBAGE);
        self.registers.len() - words..self.registers.len()
    }

    fn add_value(&mut self, id: u32, kind: Option<u32>) -> Range<usize> {
        let Some(kind) = kind else { return 0..0 };
        self.type_of[id as usize] = kind;
        self.slots[id as usize] = self.add_registers(self.types[kind as usize].words);
        self.slots[id as usize].clone()
    }

    /// Returns the pointer to it.
    fn add_variable(
        &mut self,
        id: u32,
        class: u32,
        binding: Option<u32>,
        built_in: Option<BuiltIn>,
    ) -> Vec<u32> {
        let words = self.types[self.target_of(id) as usize].words;
        match (binding, StorageClass::from_u32(class)) {
            (Some(binding), _) => vec![binding | id << 8, 0],
            (_, Some(StorageClass::PushConstant)) => vec![PUSHED, 0],
            (_, Some(StorageClass::Workgroup)) => {
                self.shared_words += words;
                vec![SHARED, (self.shared_words - words) as u32]
            }
            _ => {
                let start = self.add_registers(words).start;
                self.built_ins.extend(built_in.map(|built_in| (built_in, start)));
                vec![REGISTERS, start as u32]
            }
        }
    }

    /// Blocks have one member, and arrays no gaps, so no decoration changes a layout.
    fn add_other(&mut self, id: u32, step: Step) {
        let words = |kind: &u32| self.types[*kind as usize].words;
        let sequence = |element: u32, length: u32| Type {
            words: words(&element).saturating_mul(length as usize),
            parts: vec![element],
            length: Some(length),
        };
        self.types[id as usize] = match (step.op, &step.operands[..]) {
            (Op::TypeBool | Op::TypeInt | Op::TypeFloat, _) => Type { words: 1, ..Type::default() },
            (Op::TypeImage, &[.., sampled, format]) => {
                self.storage_format =
                    ImageFormat::from_u32(format).filter(|_| sampled == 2).or(self.storage_format);
                Type { words: 1, ..Type::default() }
            }
            (Op::TypeVector | Op::TypeMatrix, &[element, length]) => sequence(element, length),
            (Op::TypeArray, &[element, length]) => sequence(element, self.constant(length)[0]),
            (Op::TypeRuntimeArray, &[element]) => sequence(element, u32::MAX),
            (Op::TypeStruct, members) => Type {
                words: members.iter().map(words).sum(),
                parts: members.to_vec(),
                length: None,
            },
            (Op::TypePointer, &[_, target]) => Type { words: 2, parts: vec![target], length: None },
            (
                Op::SpecConstant
                | Op::SpecConstantTrue
                | Op::SpecConstantFalse
                | Op::SpecConstantOp,
                _,
            ) => {
                panic!("a constant is left to the driver: {:?}", step.operands)
            }
            (Op::Undef | Op::SelectionMerge | Op::LoopMerge, _) => return,
            (op, _) => {
                self.labels[id as usize] = self.steps.len();
                return self
                    .steps
                    .extend((op == Op::Label || !self.steps.is_empty()).then_some(step));
            }
        };
    }

    pub fn target_of(&self, pointer: u32) -> u32 {
        self.types[self.type_of[pointer as usize] as usize].parts[0]
    }

    /// How many words into a value of type `kind` a path leads.
    pub fn offset(&self, mut kind: u32, path: impl Iterator<Item = u32>) -> u64 {
        let (words, mut offset) = (|kind: &u32| self.types[*kind as usize].words as u64, 0);
        for index in path {
            let Type { parts, length, .. } = &self.types[kind as usize];
            if let Some(length) = *length {
                assert!(index < length, "index {index} into an array of {length}");
                kind = parts[0];
                offset += u64::from(index) * words(&kind);
            } else {
                kind = parts[index as usize];
                offset += parts[..index as usize].iter().map(words).sum::<u64>();
            }
        }
        offset
    }
}
