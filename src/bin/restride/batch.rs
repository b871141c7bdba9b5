//! Makes a batch of a plan.

use std::collections::{HashMap, HashSet};

use anyhow::{Context as _, Result, anyhow, ensure};
use restride::{Batch, Context, Error, Operand, Tensor, Value};

use crate::inputs::Inputs;
use crate::plan_file::PlanFile;
use crate::step::PlanStep;

/// What names stand for, at some point of a plan.
struct Scope<'a> {
    gpu: &'a Context,
    inputs: &'a Inputs<'a>,
    results: HashMap<&'a str, Value>,
}

impl<'a> Scope<'a> {
    fn find(&self, name: &str, takes_bits: bool) -> Result<Operand<'a>> {
        if let Some(&value) = self.results.get(name) {
            return Ok(value.into());
        }
        self.inputs.get(self.gpu, name, takes_bits)?.map(Operand::from).ok_or_else(|| {
            const SHOWN: usize = 20;
            let mut names: Vec<_> =
                self.inputs.names().chain(self.results.keys().copied()).collect();
            // A model has hundreds of tensors, so those that start or end alike come first.
            let alike = |other: &str| {
                let same = |(a, b): &(char, char)| a == b;
                name.chars().zip(other.chars()).take_while(same).count()
                    + name.chars().rev().zip(other.chars().rev()).take_while(same).count()
            };
            names.sort_by_key(|&other| (std::cmp::Reverse(alike(other)), other));
            let rest = names.split_off(names.len().min(SHOWN)).len();
            let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
            anyhow!("no tensor is named `{name}`; the names so far are {names:?}{more}")
        })
    }

    fn add(&mut self, batch: &mut Batch, step: &'a PlanStep) -> Result<()> {
        let operands = step
            .operands
            .iter()
            .map(|name| self.find(name, step.op.takes_bits()))
            .collect::<Result<Vec<_>>>()?;
        // The message will name the step, and with it the op.
        let without_op = |error| match error {
            Error::Invalid { fault, .. } => anyhow::Error::from(fault),
            other => other.into(),
        };
        let values = step.op.add(batch, &step.values, &operands).map_err(without_op)?;
        let (names, count) = (&step.out, values.len());
        ensure!(names.len() == count, "`out` has {} names, but needs {count}", names.len());
        for (name, value) in names.iter().zip(values) {
            let is_new = !self.inputs.contains(name) && self.results.insert(name, value).is_none();
            ensure!(is_new, "the name `{name}` is given twice");
        }
        Ok(())
    }
}

/// The batch, and its outputs by name.
pub fn build<'a>(
    gpu: &'a Context,
    plan: &'a PlanFile,
    inputs: &'a Inputs<'a>,
    fuses: bool,
) -> Result<(Batch, Vec<(&'a str, Tensor)>)> {
    let mut batch = gpu.batch();
    batch.set_fusion(fuses);
    let mut scope = Scope { gpu, inputs, results: HashMap::new() };
    for step in &plan.steps {
        scope.add(&mut batch, step).with_context(|| step.to_string())?;
    }

    let (mut outputs, mut seen) = (Vec::new(), HashSet::new());
    for (name, value) in &plan.outputs {
        ensure!(seen.insert(name), "outputs: the name `{name}` is given twice");
        outputs.push((name.as_str(), batch.output(scope.find(value, false).context("outputs")?)?));
    }
    Ok((batch, outputs))
}
