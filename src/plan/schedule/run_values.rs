//! What the host works out from a run's lengths.

use std::ops::Range;

use crate::graph::{Evaluator, Expr, Followed, Graph, Instruction, Register, Step};
use crate::plan::ir::WordTable;
use crate::types::{Error, Result};

/// Planning one command takes about as long as a GPU takes to move this much.
const PLANNING_BYTES: i64 = 1 << 20;

/// All that is worked out before a run.
#[derive(Debug, Default)]
pub struct RunValues {
    evaluator: Evaluator,
    /// Each word of the upload buffer that follows a length, by its offset in bytes.
    pub uploaded: Vec<(u64, Register)>,
    /// The values that are pushed. A run in which one of them is new must be recorded again.
    pub pushed: Vec<Register>,
    /// How many of each variable's leading bytes are read.
    pub variable_bytes: Vec<Register>,
    /// None is negative in a run that the plan serves.
    conditions: Vec<Register>,
    waste: Register,
}

impl RunValues {
    /// The host's words begin at `offset` in the upload buffer.
    pub(super) fn new(
        mut table: WordTable,
        graph: &Graph,
        offset: u64,
        mut pushed: Vec<Register>,
    ) -> Self {
        let words = table.groups.first_mut().map(|group| std::mem::take(&mut group.words));
        let varying = words.iter().flatten().filter(|(_, word)| word.fixed().is_none());
        let uploaded =
            varying.map(|(at, word)| (offset + 4 * *at as u64, table.register(word))).collect();
        let variable_bytes =
            graph.variable_bytes().iter().map(|bytes| table.register(bytes)).collect();
        let on_host = graph.followed.conditions.iter().filter(|(slack, _)| !slack.is_on_device());
        let mut conditions = Vec::from_iter(on_host.map(|(slack, _)| table.register(slack)));
        // With lengths on the device, there is no other plan to compare with.
        let waste = if graph.followed.loaded > 0 {
            Expr::default()
        } else {
            &table.waste + &graph.followed.waste
        };
        let waste = table.register(&waste);
        for registers in [&mut conditions, &mut pushed] {
            registers.sort_unstable();
            registers.dedup();
        }
        Self { evaluator: table.on_host, uploaded, pushed, variable_bytes, conditions, waste }
    }

    pub fn has_varying_variables(&self) -> bool {
        let is_fixed = |&register: &Register| {
            matches!(self.evaluator.instructions[register], Instruction::Given(_))
        };
        !self.variable_bytes.iter().all(is_fixed)
    }

    pub fn at(&self, lengths: &[usize]) -> Vec<i64> {
        self.evaluator.run(lengths, &[])
    }

    /// Whether a plan of this many commands serves a run, and wastes less than planning that run would cost.
    pub fn suit(&self, values: &[i64], commands: usize) -> bool {
        self.conditions.iter().all(|&slack| values[slack] >= 0)
            && values[self.waste] <= PLANNING_BYTES * commands as i64
    }
}

/// What is worked out only if the caller asks, and if lengths are on the device, only after the run.
#[derive(Debug, Default)]
pub struct LateValues {
    evaluator: Evaluator,
    /// The shapes of the downloads that follow lengths, by their numbers.
    shapes: Vec<(usize, Vec<Register>)>,
    conditions: Vec<(Register, Step)>,
    /// Where the lengths on the device lie in the readback buffer.
    pub loaded: Range<u64>,
}

impl LateValues {
    pub(super) fn new(followed: &Followed, loaded: Range<u64>) -> Self {
        let mut evaluator = Evaluator::default();
        let mut registers =
            |extents: &[Expr]| extents.iter().map(|extent| evaluator.add(extent)).collect();
        let shapes =
            followed.downloads.iter().map(|(at, extents)| (*at, registers(extents))).collect();
        let on_device = followed.conditions.iter().filter(|(slack, _)| slack.is_on_device());
        let conditions = on_device.map(|(slack, step)| (evaluator.add(slack), *step)).collect();
        Self { evaluator, shapes, conditions, loaded }
    }

    /// Whether a run must keep its lengths for this.
    pub fn is_needed(&self) -> bool {
        !(self.shapes.is_empty() && self.conditions.is_empty())
    }

    fn at(&self, lengths: &[usize], readback: &[u8]) -> Vec<i64> {
        let loaded = readback.get(self.loaded.start as usize..self.loaded.end as usize);
        self.evaluator.run(lengths, &bytemuck::pod_collect_to_vec(loaded.unwrap_or_default()))
    }

    pub fn shapes(
        &self,
        lengths: &[usize],
        readback: &[u8],
    ) -> impl Iterator<Item = (usize, Vec<usize>)> {
        let values = self.at(lengths, readback);
        self.shapes
            .iter()
            .map(move |(at, shape)| (*at, shape.iter().map(|&own| values[own] as usize).collect()))
    }

    /// The error of the first step that the lengths on the device did not suit.
    pub fn verdict(&self, lengths: &[usize], readback: &[u8]) -> Result<()> {
        let values =
            if self.conditions.is_empty() { Vec::new() } else { self.at(lengths, readback) };
        let failed = self.conditions.iter().find(|(slack, _)| values[*slack] < 0);
        failed.map_or(Ok(()), |(_, step)| {
            Err(Error::UnsuitedLengths { step: step.index, op: step.op })
        })
    }
}
