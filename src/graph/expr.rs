//! Integer expressions over a run's lengths.
//!
//! An expression is kept as a constant plus multiples of atoms. So the usual ways of writing one number compare equal,
//! and its factors can be read off.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::map::gcd;

/// Its arithmetic wraps. [`range`](Self::range) tells whether that can happen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expr {
    pub(super) constant: i64,
    /// In the order of their hashes, each with a factor other than 0.
    pub(super) terms: Vec<(Atom, i64)>,
}

/// A length whose value a run supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    Chosen(usize),
    /// By its number among all that are read from tensors.
    Loaded(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Multiply,
    /// Rounds down. A divisor below 1 counts as 1.
    Divide,
    Minimum,
    /// The multiplier with which shaders divide by the first operand.
    Reciprocal,
}

impl Operator {
    pub fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.div_euclid(b.max(1)),
            Self::Minimum => a.min(b),
            Self::Reciprocal => {
                let divisor = a.clamp(1, 1 << 31);
                (((divisor as u64).next_power_of_two() as i64 - divisor) << 32) / divisor + 1
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum AtomKind {
    Unknown(Unknown),
    Applied(Operator, [Expr; 2]),
}

#[derive(Debug)]
pub(super) struct AtomData {
    pub kind: AtomKind,
    hash: u64,
    range: [i64; 2],
    load: usize,
    has_chosen: bool,
    depth: usize,
    /// Whether all that it divides or compares fits an `i32`.
    is_narrow: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Atom(pub Arc<AtomData>);

impl PartialEq for Atom {
    fn eq(&self, Self(other): &Self) -> bool {
        Arc::ptr_eq(&self.0, other) || (self.0.hash == other.hash && self.0.kind == other.kind)
    }
}

impl Eq for Atom {}

impl Hash for Atom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Expr {
    /// A length from 0 to `bound`. `load` counts from 1 the step that reads it from a tensor, and is 0 if the host chooses it.
    pub fn unknown(unknown: Unknown, bound: usize, load: usize) -> Self {
        let (kind, range) = (AtomKind::Unknown(unknown), [0, bound.try_into().unwrap_or(i64::MAX)]);
        let (hash, has_chosen) = (FxBuildHasher.hash_one(&kind), load == 0);
        Self::of(AtomData { kind, hash, range, load, has_chosen, depth: 0, is_narrow: true })
    }

    fn of(atom: AtomData) -> Self {
        match atom.range {
            [least, greatest] if least == greatest && least.unsigned_abs() < 1 << 62 => {
                least.into()
            }
            _ => Self { constant: 0, terms: vec![(Atom(Arc::new(atom)), 1)] },
        }
    }

    fn applied(operator: Operator, operands: [Self; 2], range: [i64; 2]) -> Self {
        let atoms = || operands.iter().flat_map(Self::atoms);
        let load = atoms().map(|own| own.load).max().unwrap_or(0);
        let depth = 1 + atoms().map(|own| own.depth).max().unwrap_or(0);
        let has_chosen = atoms().any(|own| own.has_chosen);
        let is_narrow = load == 0 || operands.iter().all(Self::fits_shader);
        let kind = AtomKind::Applied(operator, operands);
        let hash = FxBuildHasher.hash_one(&kind);
        Self::of(AtomData { kind, hash, range, load, has_chosen, depth, is_narrow })
    }

    fn atoms(&self) -> impl Iterator<Item = &AtomData> {
        self.terms.iter().map(|(atom, _)| &*atom.0)
    }

    pub fn fixed(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The last step that loads a length which it depends on, or 0 if the host knows them all.
    pub fn load(&self) -> usize {
        self.atoms().map(|own| own.load).max().unwrap_or(0)
    }

    pub fn is_on_device(&self) -> bool {
        self.load() > 0
    }

    /// Whether it depends on a length that the host chooses.
    pub fn has_chosen(&self) -> bool {
        self.atoms().any(|own| own.has_chosen)
    }

    pub fn depth(&self) -> usize {
        self.atoms().map(|own| own.depth).max().unwrap_or(0)
    }

    /// Bounds on its value, which saturate.
    pub fn range(&self) -> [i64; 2] {
        let ends = self.terms.iter().map(|(atom, factor)| {
            let [low, high] = atom.0.range.map(|end| i128::from(end) * i128::from(*factor));
            [low.min(high), low.max(high)]
        });
        let sum = |[a, b]: [i128; 2], [c, d]: [i128; 2]| [a.saturating_add(c), b.saturating_add(d)];
        let saturated = |end: i128| end.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        ends.fold([self.constant.into(); 2], sum).map(saturated)
    }

    /// Whether 32-bit arithmetic always gets it right.
    pub fn fits_shader(&self) -> bool {
        self.range().iter().all(|&end| i32::try_from(end).is_ok())
            && self.atoms().all(|own| own.is_narrow)
    }

    /// The greatest number that is known to divide it, or 0 if it is 0.
    pub fn known_divisor(&self) -> i64 {
        let parts = self.terms.iter().map(|term| term.1).chain([self.constant]);
        parts.fold(0, |all, part| if part == i64::MIN { 1 } else { gcd(all, part) })
    }

    /// That divisor, and what remains.
    fn factors(&self) -> (i64, Self) {
        let common = self.known_divisor().max(1);
        (common, self.divided(common))
    }

    /// The quotient, rounded down. A divisor below 1 counts as 1.
    pub fn divided(&self, divisor: impl Into<Self>) -> Self {
        let divisor: Self = divisor.into();
        if let Some(by) = divisor.fixed().map(|by| by.max(1))
            && self.terms.iter().all(|term| term.1 % by == 0)
        {
            let terms = self.terms.iter().map(|(atom, factor)| (atom.clone(), factor / by));
            return Self { constant: self.constant.div_euclid(by), terms: terms.collect() };
        }
        let range = corners(self, &divisor, |a, b| Operator::Divide.apply(a, b));
        Self::applied(Operator::Divide, [self.clone(), divisor], range)
    }

    /// The quotient, rounded up.
    pub fn divided_up(&self, divisor: i64) -> Self {
        (self - 1).divided(divisor) + 1
    }

    /// The product of `dividends` over that of `divisors`, rounded down, with the factors that they share left out.
    pub fn ratio(dividends: &[Self], divisors: &[Self]) -> Self {
        let [(mut above, mut upper), (mut below, mut lower)] = [dividends, divisors].map(|all| {
            let (factors, rest): (Vec<_>, Vec<_>) = all.iter().map(Self::factors).unzip();
            (factors.into_iter().fold(1, i64::saturating_mul), rest)
        });
        lower.retain(|own| {
            upper.iter().position(|other| other == own).map(|at| upper.remove(at)).is_none()
        });
        let shared = gcd(above, below);
        (above, below) = (above / shared, below / shared);
        (Self::product(&upper) * above).divided(Self::product(&lower) * below)
    }

    pub fn product(factors: &[Self]) -> Self {
        factors.iter().fold(1.into(), |all, factor| all * factor)
    }

    pub fn min(&self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        match (self - &other).range() {
            [_, ..=0] => return self.clone(),
            [least, _] if least >= 0 => return other,
            _ => {}
        }
        let shared = gcd(self.known_divisor(), other.known_divisor());
        let [a, b] = [self, &other].map(|own| own.divided(shared));
        let range = corners(&a, &b, i64::min);
        Self::applied(Operator::Minimum, sorted(a, b), range) * shared
    }

    pub fn max(&self, other: impl Into<Self>) -> Self {
        -(-self.clone()).min(-other.into())
    }

    pub fn clamp(&self, least: impl Into<Self>, greatest: impl Into<Self>) -> Self {
        self.max(least).min(greatest)
    }

    /// The two words that `next_divisor` reads. 0 counts as 1.
    pub fn divisor_words(&self) -> [Self; 2] {
        let divisor = self.max(1);
        let multiplier = match divisor.fixed() {
            Some(fixed) => Operator::Reciprocal.apply(fixed, 0).into(),
            None => Self::applied(Operator::Reciprocal, [divisor.clone(), 0.into()], [0, 1 << 32]),
        };
        [divisor, multiplier]
    }
}

/// The range of a function that is monotonic in each operand.
fn corners(a: &Expr, b: &Expr, apply: fn(i64, i64) -> i64) -> [i64; 2] {
    let all = a.range().into_iter().flat_map(|a| b.range().map(|b| apply(a, b)));
    all.fold([i64::MAX, i64::MIN], |[low, high], own| [low.min(own), high.max(own)])
}

fn sorted(a: Expr, b: Expr) -> [Expr; 2] {
    if FxBuildHasher.hash_one(&a) <= FxBuildHasher.hash_one(&b) { [a, b] } else { [b, a] }
}

impl From<i64> for Expr {
    fn from(constant: i64) -> Self {
        Self { constant, terms: Vec::new() }
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl<T: Into<Expr>> Add<T> for Expr {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other: Self = other.into();
        self.constant = self.constant.wrapping_add(other.constant);
        for (atom, factor) in other.terms {
            let at = self.terms.partition_point(|own| own.0.0.hash < atom.0.hash);
            match self.terms.get_mut(at).filter(|own| own.0 == atom) {
                Some(own) if own.1 == factor.wrapping_neg() => _ = self.terms.remove(at),
                Some(own) => own.1 = own.1.wrapping_add(factor),
                None => self.terms.insert(at, (atom, factor)),
            }
        }
        self
    }
}

impl<T: Into<Expr>> Mul<T> for Expr {
    type Output = Self;

    fn mul(mut self, other: T) -> Self {
        let other: Self = other.into();
        match (self.fixed(), other.fixed()) {
            (_, Some(by)) => {
                self.constant = self.constant.wrapping_mul(by);
                self.terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(by));
                self.terms.retain(|term| term.1 != 0);
                self
            }
            (Some(by), _) => other * by,
            _ => {
                let [(first, a), (second, b)] = [self, other].map(|own| own.factors());
                let range = corners(&a, &b, i64::saturating_mul);
                Self::applied(Operator::Multiply, sorted(a, b), range) * first * second
            }
        }
    }
}

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

impl<T: Into<Expr>> Sub<T> for Expr {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(other.into().neg())
    }
}

macro_rules! by_reference {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> $name<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.clone().$method(other)
            }
        }
    )*};
}
by_reference!(Add add, Sub sub, Mul mul);
