//! A graph that can be built again with other lengths.

use super::Builder;
use crate::map::Region;
use crate::plan::{Graph, Id, Kind};
use crate::spec::Spec;
use crate::{Fault, Result};

/// Adds nodes for some operands, and returns those that later entries may use.
pub trait Lower: Fn(&mut Builder, &[Id]) -> Result<Vec<Id>, Fault> + Send + Sync + 'static {}

impl<F: Fn(&mut Builder, &[Id]) -> Result<Vec<Id>, Fault> + Send + Sync + 'static> Lower for F {}

/// What adds some nodes, by the name that its errors carry.
#[derive(Clone, Copy)]
pub enum Label {
    /// An op, which counts as a step of the batch.
    Step(&'static str),
    /// Reading or writing a tensor.
    Access(&'static str),
}

impl Label {
    fn lower(self, builder: &mut Builder, operands: &[Id], lower: &dyn Lower) -> Result<Vec<Id>> {
        match self {
            Self::Step(op) => builder.step(op, |builder| lower(builder, operands)),
            Self::Access(op) => lower(builder, operands).map_err(|fault| fault.in_op(op)),
        }
    }
}

struct Entry {
    label: Label,
    lower: Box<dyn Lower>,
    /// These are nodes of the graph at the bounds.
    operands: Vec<Id>,
    results: Vec<Id>,
}

pub struct Recipe {
    /// Everything, with each length at its bound.
    pub at_bounds: Builder,
    /// What came before the first length, and so cannot vary, and what came after it.
    varying: Option<(Builder, Vec<Entry>)>,
}

impl Recipe {
    pub fn new(builder: Builder) -> Self {
        Self { at_bounds: builder, varying: None }
    }

    pub fn bounds(&self) -> &[usize] {
        &self.at_bounds.lengths
    }

    /// Returns the number of the new length.
    pub fn add_length(&mut self, bound: usize) -> usize {
        self.varying.get_or_insert_with(|| (self.at_bounds.clone(), Vec::new()));
        self.at_bounds.lengths.push(bound);
        self.bounds().len() - 1
    }

    pub fn add(&mut self, label: Label, operands: &[Id], lower: impl Lower) -> Result<Vec<Id>> {
        let results = label.lower(&mut self.at_bounds, operands, &lower)?;
        if let Some((_, entries)) = &mut self.varying {
            let (operands, results) = (operands.to_vec(), results.clone());
            entries.push(Entry { label, lower: Box::new(lower), operands, results });
        }
        Ok(results)
    }

    pub fn add_input(&mut self, spec: Spec, region: Region) -> Id {
        if let Some((_, entries)) = &mut self.varying {
            let (spec, region) = (spec.clone(), region.clone());
            entries.push(Entry {
                label: Label::Access("input"),
                lower: Box::new(move |builder, _| {
                    Ok(vec![builder.graph.push(spec.clone(), Kind::Input(region.clone()))])
                }),
                operands: Vec::new(),
                results: vec![self.at_bounds.graph.nodes.len()],
            });
        }
        self.at_bounds.graph.push(spec, Kind::Input(region))
    }

    /// The graph at `lengths`. Its writes still have their whole destinations.
    pub fn graph(&self, lengths: &[usize]) -> Result<Graph> {
        let Some((fixed, entries)) = self.varying.as_ref().filter(|_| lengths != self.bounds())
        else {
            return Ok(self.at_bounds.graph.clone());
        };
        let mut builder = Builder { lengths: lengths.to_vec(), ..fixed.clone() };
        let mut renumbered: Vec<Id> = (0..self.at_bounds.graph.nodes.len()).collect();
        for entry in entries {
            let operands: Vec<_> = entry.operands.iter().map(|&id| renumbered[id]).collect();
            let results = entry.label.lower(&mut builder, &operands, &*entry.lower)?;
            entry.results.iter().zip(results).for_each(|(&old, new)| renumbered[old] = new);
        }
        Ok(builder.graph)
    }
}
