//! Expressions as a list of instructions, in which all that they share is computed once.

use rustc_hash::FxHashMap;

use super::expr::{AtomKind, Expr, Operator, Unknown};

/// The position of an instruction, and of its value.
pub type Register = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// A constant, or for the device, anything that the host can work out.
    Given(Expr),
    Unknown(Unknown),
    Apply(Operator, [Register; 2]),
}

#[derive(Debug, Default)]
pub struct Evaluator {
    /// Operands come before their users.
    pub instructions: Vec<Instruction>,
    is_for_device: bool,
    by_instruction: FxHashMap<Instruction, Register>,
    by_expr: FxHashMap<Expr, Register>,
}

impl Evaluator {
    pub fn for_device() -> Self {
        Self { is_for_device: true, ..Self::default() }
    }

    pub fn add(&mut self, expr: &Expr) -> Register {
        if expr.fixed().is_some() || (self.is_for_device && !expr.is_on_device()) {
            return self.push(Instruction::Given(expr.clone()));
        } else if let Some(&known) = self.by_expr.get(expr) {
            return known;
        }
        let register = match (&expr.terms[..], expr.constant) {
            ([(atom, 1)], 0) => match &atom.0.kind {
                &AtomKind::Unknown(unknown) => self.push(Instruction::Unknown(unknown)),
                AtomKind::Applied(operator, [a, b]) => self.apply(*operator, a, b),
            },
            ([(atom, factor)], 0) => {
                let atom = Expr { constant: 0, terms: vec![(atom.clone(), 1)] };
                self.apply(Operator::Multiply, &atom, &(*factor).into())
            }
            // Halving keeps a long sum shallow, and the device takes a step for each level.
            (terms, constant) => {
                let (first, rest) = terms.split_at(terms.len() / 2);
                let [a, b] = [(constant, first), (0, rest)]
                    .map(|(constant, terms)| Expr { constant, terms: terms.to_vec() });
                self.apply(Operator::Add, &a, &b)
            }
        };
        self.by_expr.insert(expr.clone(), register);
        register
    }

    fn apply(&mut self, operator: Operator, a: &Expr, b: &Expr) -> Register {
        let operands = [self.add(a), self.add(b)];
        self.push(Instruction::Apply(operator, operands))
    }

    fn push(&mut self, instruction: Instruction) -> Register {
        *self.by_instruction.entry(instruction).or_insert_with_key(|instruction| {
            self.instructions.push(instruction.clone());
            self.instructions.len() - 1
        })
    }

    /// The value of each register.
    pub fn run(&self, chosen: &[usize], loaded: &[u32]) -> Vec<i64> {
        let mut values = Vec::with_capacity(self.instructions.len());
        for instruction in &self.instructions {
            values.push(match *instruction {
                Instruction::Given(ref given) => given.constant,
                Instruction::Unknown(Unknown::Chosen(at)) => chosen[at] as i64,
                Instruction::Unknown(Unknown::Loaded(at)) => loaded[at].into(),
                Instruction::Apply(operator, [a, b]) => operator.apply(values[a], values[b]),
            });
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simplified_expressions_keep_their_values_ranges_and_factors() {
        for seed in 0..2000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let chosen = [0; 3].map(|_| rng.usize(..=20));
            let unknown = |at| (Expr::unknown(Unknown::Chosen(at), 20, 0), chosen[at] as i64);
            let mut all = Vec::from_iter((0..3).map(unknown));
            for _ in 0..8 {
                let number = rng.i64(-9..=9);
                all.push((number.into(), number));
                let [(a, x), (b, y)] = [0; 2].map(|_| all[rng.usize(..all.len())].clone());
                all.push(match rng.u8(..6) {
                    0 => (a + b, x + y),
                    1 => (a - b, x - y),
                    2 if x.abs().max(y.abs()) < 1000 => (a * b, x * y),
                    3 => (a.divided(b), x.div_euclid(y.max(1))),
                    4 => (a.min(b), x.min(y)),
                    _ => (a.max(b), x.max(y)),
                });
            }
            let mut evaluator = Evaluator::default();
            for (expr, expected) in all {
                let (register, [least, greatest]) = (evaluator.add(&expr), expr.range());
                assert_eq!(evaluator.run(&chosen, &[])[register], expected, "seed {seed}");
                assert!((least..=greatest).contains(&expected), "seed {seed}");
                assert_eq!(expected % expr.known_divisor().max(1), 0, "seed {seed}");
            }
        }
    }
}
