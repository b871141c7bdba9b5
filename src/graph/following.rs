//! What an op uses to make its nodes follow lengths that are known only when a plan runs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::length::Symbols;
use super::{Builder, Compact, Expr, Extent, LiveBox, NodeId, NodeKind, Routine, Step};
use crate::map::Stage;
use crate::types::{DispatchLimits, Fault, Layout, Result, Spec};

/// Deeper expressions are refused, since they are walked by recursion.
const MAX_DEPTH: usize = 24;
/// Below this, no sum of extents can wrap.
const MAX_EXTENT: u64 = 1 << 48;

/// What a graph that follows its lengths has beside its nodes.
#[derive(Clone, Debug, Default)]
pub struct Followed {
    /// Whether the graph follows its lengths. Its nodes are then not those of the tape.
    pub is_set: bool,
    /// None of these is negative in a run whose lengths suit the ops, and which the graph serves.
    pub conditions: Vec<(Expr, Step)>,
    /// The live extents of downloads, by their numbers.
    pub downloads: Vec<(usize, Arc<[Expr]>)>,
    /// The bytes that it moves beyond those of a graph for one run's lengths.
    pub waste: Expr,
    /// How many lengths are read from tensors.
    pub loaded: usize,
}

#[derive(Clone, Default)]
pub(super) struct Following {
    pub symbols: Symbols,
    /// For a value, a node that has its live elements with no gaps.
    compacted: FxHashMap<NodeId, NodeId>,
    /// The result of each routine that lists indices, by its operand.
    listed: FxHashMap<(Routine, Option<NodeId>), NodeId>,
}

pub fn cannot_follow<T>(reason: &'static str) -> Result<T, Fault> {
    Err(Fault::CannotFollow { reason })
}

impl Builder {
    /// An extent as an expression, which is a constant unless the graph follows its length.
    pub fn expr(&self, extent: Extent) -> Result<Expr, Fault> {
        match &self.following {
            Some(own) => checked(own.symbols.of(extent)),
            None => self.extent(extent).map(Expr::from),
        }
    }

    pub fn is_live(&self, id: NodeId) -> bool {
        self.graph.nodes[id].live.is_some()
    }

    /// The live extent of each axis.
    pub fn extents(&self, id: NodeId) -> Vec<Expr> {
        let node = &self.graph.nodes[id];
        let whole = || node.spec.shape.iter().map(|&length| (length as i64).into()).collect();
        node.live.as_deref().map_or_else(whole, <[_]>::to_vec)
    }

    /// Sets the live extents of a new node, and returns the node.
    pub fn set_extents(&mut self, id: NodeId, extents: Vec<Expr>) -> Result<NodeId, Fault> {
        let shape = self.spec(id).shape.clone();
        let within = |(extent, &whole)| self.within(extent, whole as i64);
        let extents = extents.into_iter().zip(&shape).map(within).collect::<Result<Vec<_>, _>>()?;
        let is_whole =
            extents.iter().zip(&shape).all(|(own, &whole)| own.fixed() == Some(whole as i64));
        self.graph.nodes[id].live = (!is_whole).then(|| extents.into());
        Ok(id)
    }

    /// Requires a number to lie from 0 to `most`. The device cannot refuse a run, so there it is clamped too.
    pub fn within(&mut self, number: Expr, most: i64) -> Result<Expr, Fault> {
        let number = checked(number)?;
        self.require_order(0, &number);
        self.require_order(&number, most);
        if number.is_on_device() { checked(number.clamp(0, most)) } else { Ok(number) }
    }

    /// Requires that `low <= high`.
    pub fn require_order(&mut self, low: impl Into<Expr>, high: impl Into<Expr>) {
        let slack = high.into() - low;
        if slack.range()[0] < 0 {
            self.graph.followed.conditions.push((slack, self.step));
        }
    }

    pub fn require_equal(&mut self, a: &Expr, b: impl Into<Expr>) {
        let b = b.into();
        self.require_order(a, &b);
        self.require_order(b, a);
    }

    /// Requires `number` to be a multiple of `divisor`, and gives their quotient.
    pub fn exact_quotient(&mut self, number: &Expr, divisor: i64) -> Expr {
        let quotient = number.divided(divisor);
        self.require_equal(number, &quotient * divisor);
        quotient
    }

    /// Notes that an op works on all of a value, whatever is live.
    pub fn waste_dead_part(&mut self, id: NodeId) {
        self.waste_dead_part_times(id, 1);
    }

    /// The same for work that is `slower` than the device's.
    pub fn waste_dead_part_times(&mut self, id: NodeId, slower: i64) {
        let (spec, live) = (self.spec(id), Expr::product(&self.extents(id)));
        let dead = (Expr::from(spec.len() as i64) - live) * spec.dtype.bytes() * slower;
        self.graph.followed.waste = std::mem::take(&mut self.graph.followed.waste) + dead;
    }

    /// A new node for the part of `x` within `extents`. Only that part of it is ever written to a tensor.
    pub fn live_part(&mut self, x: NodeId, extents: Vec<Expr>) -> Result<NodeId, Fault> {
        let spec = self.spec(x).clone();
        let stage = Some(Stage::dense(&spec.shape));
        let part = self.graph.push(spec, NodeKind::Rearrange { x, stage });
        self.set_extents(part, extents)
    }

    pub fn live_box(&self, id: NodeId) -> LiveBox {
        LiveBox::new(&self.extents(id), &self.spec(id).shape)
    }

    /// A value whose leading elements, in row-major order, are the live ones of `x`.
    pub fn compact(&mut self, x: NodeId) -> Result<NodeId, Fault> {
        let live = self.live_box(x);
        if live.is_prefix() || self.spec(x).is_empty() {
            return Ok(x);
        } else if let Some(&known) = self.following().compacted.get(&x) {
            return Ok(known);
        }
        let kind = NodeKind::Repack { x, compact: Compact::Destination };
        let flat = self.push(self.flat_spec(self.spec(x))?, kind)?;
        self.following().compacted.insert(x, flat);
        self.set_extents(flat, vec![live.count()])
    }

    /// The inverse: a value of `spec` whose live elements are the leading ones of `flat`.
    pub fn expand(
        &mut self,
        flat: NodeId,
        spec: Spec,
        extents: Vec<Expr>,
    ) -> Result<NodeId, Fault> {
        if spec.is_empty() || LiveBox::new(&extents, &spec.shape).is_prefix() {
            let y = self.in_order(flat, spec)?;
            return self.set_extents(y, extents);
        }
        self.flat_spec(&spec)?;
        let y = self.push(spec, NodeKind::Repack { x: flat, compact: Compact::Source })?;
        self.following().compacted.insert(y, flat);
        self.set_extents(y, extents)
    }

    /// Whether `x` is only another view of a compact value, which [`compact`](Self::compact) gives with no copy.
    pub fn is_expanded(&mut self, x: NodeId) -> bool {
        let flat = self.following().compacted.get(&x).copied();
        flat.is_some_and(|flat| matches!(self.graph.nodes[flat].kind, NodeKind::Uninitialised))
    }

    /// Notes that `y` has the live elements of `x`, in the same order.
    pub fn share_compacted(&mut self, x: NodeId, y: NodeId) {
        let compacted = &mut self.following().compacted;
        compacted.extend(compacted.get(&x).map(|&flat| (y, flat)));
    }

    /// Where its elements lie in a compact value is unknown to the planner, so one dispatch must reach them all.
    pub fn flat_spec(&self, spec: &Spec) -> Result<Spec, Fault> {
        let limits = DispatchLimits::new(&self.limits);
        if spec.len() as i64 > limits.max_line(spec.dtype.bytes()) {
            return cannot_follow("an inner axis follows it in a value that exceeds one binding");
        }
        Spec::new(spec.dtype, vec![spec.len()], Layout::Dense)
    }

    /// The result of a routine that lists indices. Layers that ask for the same list share it.
    pub fn list(
        &mut self,
        routine: Routine,
        x: Option<NodeId>,
        spec: Spec,
    ) -> Result<NodeId, Fault> {
        let most = DispatchLimits::new(&self.limits).max_line(8);
        if x.map(|x| self.spec(x)).into_iter().chain([&spec]).any(|own| own.len() as i64 > most) {
            return cannot_follow("its indices exceed one binding");
        }
        let key = (routine, x);
        if let Some(&known) = self.following().listed.get(&key) {
            return Ok(known);
        }
        let list = self.call(key.0.clone(), x.as_slice(), [spec])?[0];
        self.following().listed.insert(key, list);
        Ok(list)
    }

    pub(super) fn following(&mut self) -> &mut Following {
        self.following.get_or_insert_default()
    }
}

/// Refuses a number that the host or the device could get wrong.
pub fn checked(number: Expr) -> Result<Expr, Fault> {
    let is_small = number.range().iter().all(|end| end.unsigned_abs() < MAX_EXTENT);
    match number.fixed() {
        None if number.depth() > MAX_DEPTH => cannot_follow("too many ops in a row change it"),
        None if !is_small || (number.is_on_device() && !number.fits_shader()) => {
            cannot_follow("a number that follows it may not fit 31 bits")
        }
        _ => Ok(number),
    }
}
