//! The ops of a batch, kept so that its graph can be built again with other lengths.

use super::length::LengthValues;
use super::{Builder, Extent, Graph, Length, LengthId, NodeId, NodeKind};
use crate::map::View;
use crate::types::{Fault, Result, Spec};

/// The arguments of an op with one result, apart from its operands.
pub trait Op: Send + Sync + 'static {
    /// What errors, timings and `explain` call it.
    const NAME: &'static str;

    /// The arguments that may follow a length.
    fn extents(&self) -> &[Extent] {
        &[]
    }

    /// Checks the arguments against the operands, and adds nodes. A program calls this again for each new
    /// set of lengths, and it must add as many nodes each time.
    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault>;
}

/// The same for an op with any number of results.
pub trait AnyOp: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// The arguments that may follow a length.
    fn extents(&self) -> &[Extent] {
        &[]
    }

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

    fn extents(&self) -> &[Extent] {
        Op::extents(self)
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        Ok(vec![self.lower(builder, operands)?])
    }
}

enum Recorded {
    /// An op, its operands, and the end of its nodes. A node has the same id at all lengths.
    Op(Box<dyn AnyOp>, Vec<NodeId>, NodeId),
    /// A node that reads a tensor, and is the same at all lengths.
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
        let end = self.at_bounds.graph.nodes.len();
        self.record(|| Recorded::Op(Box::new(op), operands.to_vec(), end));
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
        for entry in entries {
            self.replay(entry, &mut builder)?;
        }
        Ok(builder.graph)
    }

    /// A graph in which each extent is at its own greatest, and so each node is as large as at any lengths.
    ///
    /// It is for measuring, and cannot run: `n` and `bound - n` are both at the bound. An op that refuses that,
    /// as a reshape of both to a fixed shape does, keeps its nodes from the bounds.
    pub fn widest(&self) -> Graph {
        let at_bounds = &self.at_bounds.graph;
        let Some((fixed, entries)) = &self.varying else { return at_bounds.clone() };
        let mut builder = fixed.clone();
        builder.lengths.chosen = self.bounds().to_vec();
        let mut least =
            LengthValues { chosen: vec![0; self.bounds().len()], sums: fixed.lengths.sums.clone() };
        builder.least_lengths = Some(least.clone());
        for entry in entries {
            if let Recorded::Sum(terms) = entry {
                let [high, low] = [(&builder.lengths, &least), (&least, &builder.lengths)].map(
                    |(rising, falling)| {
                        let term = |term: &Extent| {
                            term.evaluate(
                                builder.batch,
                                if term.falls() { falling } else { rising },
                            )
                        };
                        terms.iter().flat_map(term).fold(0, i64::saturating_add).max(0) as usize
                    },
                );
                builder.lengths.sums.push(high);
                least.sums.push(low);
                builder.least_lengths.iter_mut().for_each(|own| own.sums.push(low));
            } else if let (Err(_), &Recorded::Op(_, _, end)) =
                (self.replay(entry, &mut builder), entry)
            {
                let start = builder.graph.nodes.len();
                builder.graph.nodes.extend_from_slice(&at_bounds.nodes[start..end]);
            }
        }
        builder.graph
    }

    fn replay(&self, entry: &Recorded, builder: &mut Builder) -> Result<()> {
        match entry {
            Recorded::Op(op, operands, _) => _ = builder.add(&**op, operands)?,
            &Recorded::Input(id) => {
                builder.graph.nodes.push(self.at_bounds.graph.nodes[id].clone())
            }
            Recorded::Sum(terms) => _ = push_sum(builder, terms)?,
        }
        Ok(())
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
