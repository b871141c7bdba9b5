//! The ops of a batch, kept so that its graph can be built again with other lengths.

use super::following::Following;
use super::length::{LengthValues, Symbols};
use super::{
    Builder, Expr, Extent, Graph, Length, LengthId, LengthLoad, NodeId, NodeKind, Step,
    cannot_follow, checked,
};
use crate::map::View;
use crate::types::{Fault, Result, Spec};

const FIXED_SHAPES: &str = "the host must know this op's shapes";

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

    /// Takes the place of `lower` if only a part of an operand is live, or an argument follows a length. It gives a result
    /// of the same spec and sets its live extents, and requires of the lengths all that `lower` would check.
    fn follow(&self, _: &mut Builder, _operands: &[NodeId]) -> Result<NodeId, Fault> {
        cannot_follow(FIXED_SHAPES)
    }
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

    fn follow_all(&self, _: &mut Builder, _operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        cannot_follow(FIXED_SHAPES)
    }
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

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        Ok(vec![self.follow(builder, operands)?])
    }
}

enum Recorded {
    /// `end` is that of its nodes. A node has the same id at all lengths, but not in a graph that follows them.
    Op {
        op: Box<dyn AnyOp>,
        operands: Vec<NodeId>,
        results: Vec<NodeId>,
        end: NodeId,
    },
    /// A node that reads a tensor, and is the same at all lengths.
    Input(NodeId),
    Sum(Vec<Extent>),
    Load(LengthLoad),
}

pub struct Tape {
    /// The graph with each length at its bound.
    pub at_bounds: Builder,
    /// The graph as it was when the first length was declared, and all that was added after that.
    varying: Option<(Builder, Vec<Recorded>)>,
    symbols: Symbols,
    last_load: Option<LengthLoad>,
}

impl Tape {
    pub fn new(builder: Builder) -> Self {
        Self { at_bounds: builder, varying: None, symbols: Symbols::default(), last_load: None }
    }

    pub fn bounds(&self) -> &[usize] {
        &self.at_bounds.lengths.chosen
    }

    pub fn add_length(&mut self, bound: usize) -> Length {
        self.start_recording();
        self.symbols.add_chosen(bound);
        self.at_bounds.lengths.chosen.push(bound);
        Length { batch: self.at_bounds.batch, id: LengthId::Chosen(self.bounds().len() - 1) }
    }

    fn start_recording(&mut self) {
        self.varying.get_or_insert_with(|| (self.at_bounds.clone(), Vec::new()));
    }

    pub fn add_sum(&mut self, terms: Vec<Extent>) -> Result<Length> {
        let id = push_sum(&mut self.at_bounds, &terms)?;
        self.symbols.add_sum(&terms);
        self.record(|| Recorded::Sum(terms));
        let on_device = self.new_on_device().pop();
        Ok(on_device
            .or(id.map(|id| Length { batch: self.at_bounds.batch, id }))
            .expect("it is one of the two"))
    }

    pub fn has_lengths(&self) -> bool {
        self.has_device_lengths() || !self.bounds().is_empty()
    }

    pub fn has_device_lengths(&self) -> bool {
        self.last_load.is_some()
    }

    /// Adds the op that reads each element of `x` as a length, and returns those.
    pub fn add_load<T: AnyOp>(
        &mut self,
        x: NodeId,
        (bound, clamps): (usize, bool),
        op: impl FnOnce(LengthLoad) -> T,
    ) -> Result<Vec<Length>> {
        let (number, first) =
            self.last_load.map_or((1, 0), |last| (last.number + 1, last.first + last.count));
        let (count, dtype) = (self.at_bounds.spec(x).len(), self.at_bounds.spec(x).dtype);
        let load = LengthLoad { number, first, count, bound, dtype, clamps };
        self.start_recording();
        self.add(op(load), &[x])?;
        self.symbols.add_loaded(&load);
        self.record(|| Recorded::Load(load));
        self.last_load = Some(load);
        Ok(self.new_on_device())
    }

    /// Gives the latest lengths on the device the ranges by which shapes are built.
    fn new_on_device(&mut self) -> Vec<Length> {
        let (ranges, batch) = (&mut self.at_bounds.lengths.on_device, self.at_bounds.batch);
        let new = ranges.len()..self.symbols.on_device.len();
        ranges.extend(self.symbols.on_device[new.clone()].iter().map(range_of));
        new.map(|at| Length { batch, id: LengthId::OnDevice(at) }).collect()
    }

    pub fn add_input(&mut self, spec: Spec, view: View) -> NodeId {
        let id = self.at_bounds.graph.push(spec, NodeKind::Input(view));
        self.record(|| Recorded::Input(id));
        id
    }

    pub fn add(&mut self, op: impl AnyOp, operands: &[NodeId]) -> Result<Vec<NodeId>> {
        let results = self.at_bounds.add(&op, operands)?;
        let end = self.at_bounds.graph.nodes.len();
        self.record(|| Recorded::Op {
            op: Box::new(op),
            operands: operands.to_vec(),
            results: results.clone(),
            end,
        });
        Ok(results)
    }

    fn record(&mut self, entry: impl FnOnce() -> Recorded) {
        if let Some((_, entries)) = &mut self.varying {
            entries.push(entry());
        }
    }

    /// A graph that serves any lengths that meet its conditions. With `chosen`, it follows only those on the device.
    pub fn follow(&self, chosen: Option<&[usize]>) -> Result<Graph> {
        let Some((fixed, entries)) = &self.varying else { return Ok(self.at_bounds.graph.clone()) };
        let (mut builder, mut following) = (fixed.clone(), Following::default());
        builder.lengths.chosen = chosen.unwrap_or(self.bounds()).to_vec();
        builder.lengths.on_device.clone_from(&self.at_bounds.lengths.on_device);
        let constants = |all: &[usize]| {
            all.iter().map(|&own| Extent::fixed(own)).map(|own| self.symbols.of(own)).collect()
        };
        following.symbols.chosen = chosen.map_or_else(|| self.symbols.chosen.clone(), constants);
        following.symbols.sums = constants(&fixed.lengths.sums);
        (builder.following, builder.graph.followed.is_set) = (Some(following), true);

        let mut ids = Vec::from_iter(0..self.at_bounds.graph.nodes.len());
        for entry in entries {
            match entry {
                Recorded::Op { op, operands, results, .. } => {
                    let operands = Vec::from_iter(operands.iter().map(|&id| ids[id]));
                    results
                        .iter()
                        .zip(builder.add(&**op, &operands)?)
                        .for_each(|(&old, new)| ids[old] = new);
                }
                &Recorded::Input(id) => {
                    ids[id] = builder.graph.nodes.len();
                    self.replay(entry, &mut builder)?;
                }
                Recorded::Sum(terms) => {
                    push_sum(&mut builder, terms)?;
                    let sum = builder.following().symbols.add_sum(terms);
                    if terms.iter().any(Extent::is_on_device) {
                        // Its range is narrower if the host's terms are chosen.
                        let at = builder.following().symbols.on_device.len() - 1;
                        builder.lengths.on_device[at] = range_of(&sum);
                    }
                    builder.step = Step { op: SUM, ..builder.step };
                    builder.require_order(0, checked(sum).map_err(|fault| fault.in_op(SUM))?);
                }
                Recorded::Load(load) => {
                    builder.following().symbols.add_loaded(load);
                    builder.graph.followed.loaded += load.count;
                }
            }
        }
        Ok(builder.graph)
    }

    /// The graph at `lengths`. Its writes still have their whole destinations.
    pub fn graph(&self, lengths: &[usize]) -> Result<Graph> {
        if self.has_device_lengths() {
            return self.follow(Some(lengths));
        }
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
            LengthValues { chosen: vec![0; self.bounds().len()], ..fixed.lengths.clone() };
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
            } else if let (Err(_), &Recorded::Op { end, .. }) =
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
            Recorded::Op { op, operands, .. } => _ = builder.add(&**op, operands)?,
            &Recorded::Input(id) => {
                builder.graph.nodes.push(self.at_bounds.graph.nodes[id].clone())
            }
            Recorded::Sum(terms) => _ = push_sum(builder, terms)?,
            Recorded::Load(_) => {}
        }
        Ok(())
    }
}

/// The least and the greatest value of a length on the device.
fn range_of(length: &Expr) -> [usize; 2] {
    length.range().map(|end| end.max(0) as usize)
}

const SUM: &str = "sum_lengths";

/// Only checks a sum that has a term on the device, and then gives `None`.
fn push_sum(builder: &mut Builder, terms: &[Extent]) -> Result<Option<LengthId>> {
    let is_on_device = terms.iter().any(Extent::is_on_device);
    let terms = terms.iter().map(|&term| builder.extent(term).map(i128::from));
    let sum = terms.sum::<Result<i128, _>>().and_then(|sum| match i64::try_from(sum) {
        Ok(sum) => Fault::at_least("sum", sum, 0),
        Err(_) => Err(Fault::ShapeOverflows { shape: vec![sum.unsigned_abs()] }),
    });
    let (sum, sums) = (sum.map_err(|fault| fault.in_op(SUM))?, &mut builder.lengths.sums);
    Ok((!is_on_device).then(|| {
        sums.push(sum);
        LengthId::Sum(sums.len() - 1)
    }))
}
