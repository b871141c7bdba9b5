//! The ops of a batch, kept so that its graph can be built again with other lengths.

use super::{Builder, Extent, Graph, Length, LengthId, NodeId, NodeKind};
use crate::map::View;
use crate::types::{Fault, Result, Spec};

/// The arguments of an op with one result, apart from its operands.
pub trait Op: Send + Sync + 'static {
    /// What errors, timings and `explain` call it.
    const NAME: &'static str;

    /// Checks the arguments against the operands, and adds nodes. A program calls this again for each new
    /// set of lengths.
    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault>;
}

/// The same for an op with any number of results.
pub trait AnyOp: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// Whether it takes a step number. Merely reading or storing a value does not.
    fn is_step(&self) -> bool {
        true
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault>;
}

impl<T: Op> AnyOp for T {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        Ok(vec![self.lower(builder, operands)?])
    }
}

enum Recorded {
    /// An op, with its operands and results in the graph at the bounds.
    Op(Box<dyn AnyOp>, (Vec<NodeId>, Vec<NodeId>)),
    /// A node of that graph that reads a tensor, and is the same at all lengths.
    Input(NodeId),
    Sum(Vec<Extent>),
}

pub struct Tape {
    /// The graph with each length at its bound.
    pub at_bounds: Builder,
    /// The graph as it was when the first length was declared, and all that was added after that.
    varying: Option<(Builder, Vec<Recorded>)>,
}

impl Tape {
    pub fn new(builder: Builder) -> Self {
        Self { at_bounds: builder, varying: None }
    }

    pub fn bounds(&self) -> &[usize] {
        &self.at_bounds.lengths.chosen
    }

    pub fn add_length(&mut self, bound: usize) -> Length {
        self.varying.get_or_insert_with(|| (self.at_bounds.clone(), Vec::new()));
        self.at_bounds.lengths.chosen.push(bound);
        Length { batch: self.at_bounds.batch, id: LengthId::Chosen(self.bounds().len() - 1) }
    }

    pub fn add_sum(&mut self, terms: Vec<Extent>) -> Result<Length> {
        let id = push_sum(&mut self.at_bounds, &terms)?;
        self.record(|| Recorded::Sum(terms));
        Ok(Length { batch: self.at_bounds.batch, id })
    }

    pub fn add_input(&mut self, spec: Spec, view: View) -> NodeId {
        let id = self.at_bounds.graph.push(spec, NodeKind::Input(view));
        self.record(|| Recorded::Input(id));
        id
    }

    pub fn add(&mut self, op: impl AnyOp, operands: &[NodeId]) -> Result<Vec<NodeId>> {
        let results = self.at_bounds.add(&op, operands)?;
        let ids = || (operands.to_vec(), results.clone());
        self.record(|| Recorded::Op(Box::new(op), ids()));
        Ok(results)
    }

    fn record(&mut self, entry: impl FnOnce() -> Recorded) {
        if let Some((_, entries)) = &mut self.varying {
            entries.push(entry());
        }
    }

    /// The graph at `lengths`. Its writes still have their whole destinations.
    pub fn graph(&self, lengths: &[usize]) -> Result<Graph> {
        let at_bounds = &self.at_bounds.graph;
        let Some((fixed, entries)) = self.varying.as_ref().filter(|_| lengths != self.bounds())
        else {
            return Ok(at_bounds.clone());
        };
        let mut builder = fixed.clone();
        builder.lengths.chosen = lengths.to_vec();
        let mut renumbered: Vec<NodeId> = (0..at_bounds.nodes.len()).collect();
        for entry in entries {
            match entry {
                Recorded::Op(op, (operands, results)) => {
                    let operands: Vec<_> = operands.iter().map(|&id| renumbered[id]).collect();
                    let new = builder.add(&**op, &operands)?;
                    results.iter().zip(new).for_each(|(&old, new)| renumbered[old] = new);
                }
                &Recorded::Input(id) => {
                    renumbered[id] = builder.graph.nodes.len();
                    builder.graph.nodes.push(at_bounds.nodes[id].clone());
                }
                Recorded::Sum(terms) => _ = push_sum(&mut builder, terms)?,
            }
        }
        Ok(builder.graph)
    }
}

fn push_sum(builder: &mut Builder, terms: &[Extent]) -> Result<LengthId> {
    let terms = terms.iter().map(|&term| builder.extent(term).map(i128::from));
    let sum = terms.sum::<Result<i128, _>>().and_then(|sum| match i64::try_from(sum) {
        Ok(sum) => Fault::at_least("sum", sum, 0),
        Err(_) => Err(Fault::ShapeOverflows { shape: vec![sum.unsigned_abs()] }),
    });
    builder.lengths.sums.push(sum.map_err(|fault| fault.in_op("sum_lengths"))?);
    Ok(LengthId::Sum(builder.lengths.sums.len() - 1))
}
