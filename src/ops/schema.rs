//! Each op's arguments by name and kind, for code that handles every op alike.
//!
//! This serves the package's own program and fuzzer. It is not part of the released API.
#![allow(missing_docs, reason = "hidden from the documentation")]

pub use super::OPS;

use crate::api::{Batch, Operand, Value};
use crate::types::{Bounds, DType, Error, Fault, Result, Scalar};

type Add<T> = fn(&mut Batch, &KeyValues) -> Result<T>;

enum Results {
    One(Add<Value>),
    Many(Add<Vec<Value>>),
    /// One if this key is given, and otherwise a list.
    OneWith(&'static str, Add<Vec<Value>>),
}

/// An op's name and keys in a plan file, and the call that they stand for.
pub struct OpSchema {
    pub name: &'static str,
    keys: [&'static [Key]; 2],
    results: Results,
}

impl OpSchema {
    pub(super) const fn new(name: &'static str, keys: &'static [Key], add: Add<Value>) -> Self {
        Self { name, keys: [keys, &[]], results: Results::One(add) }
    }

    /// For an op with a list of results.
    pub(super) const fn many(
        name: &'static str,
        keys: &'static [Key],
        add: Add<Vec<Value>>,
    ) -> Self {
        Self { name, keys: [keys, &[]], results: Results::Many(add) }
    }

    /// For an op that has a list of results unless `key` is given.
    pub(super) const fn one_with(
        name: &'static str,
        key: &'static str,
        keys: &'static [Key],
        add: Add<Vec<Value>>,
    ) -> Self {
        Self { name, keys: [keys, &[]], results: Results::OneWith(key, add) }
    }

    /// Adds keys that several ops share.
    pub(super) const fn and(self, shared: &'static [Key]) -> Self {
        Self { keys: [self.keys[0], shared], ..self }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static Key> {
        self.keys.into_iter().flatten()
    }

    /// Whether it takes only the bytes of an operand, so that any stored type will do.
    pub fn takes_bits(&self) -> bool {
        self.keys().any(|key| matches!(key.kind, KeyKind::Bits))
    }

    /// Whether the results are a list, in a step that `has` some keys.
    pub fn has_many_results(&self, has: impl FnOnce(&str) -> bool) -> bool {
        match self.results {
            Results::One(_) => false,
            Results::Many(_) => true,
            Results::OneWith(key, _) => !has(key),
        }
    }

    /// Adds the op to a batch. `values` must have every required key, each with a value of its kind.
    pub fn add(
        &self,
        batch: &mut Batch,
        values: &[(&str, KeyValue)],
        operands: &[Operand],
    ) -> Result<Vec<Value>> {
        let keys = KeyValues { op: self, values, operands };
        match self.results {
            Results::One(add) => Ok(vec![add(batch, &keys)?]),
            Results::Many(add) | Results::OneWith(_, add) => add(batch, &keys),
        }
    }
}

pub struct Key {
    pub name: &'static str,
    pub kind: KeyKind,
    pub is_required: bool,
}

const BOUNDS: Keywords<Bounds> =
    Keywords(&["skip", "clamp", "error"], &[Bounds::Skip, Bounds::Clamp, Bounds::Error]);

impl Key {
    pub(super) const X: Self = Self::required("x", KeyKind::Operand);
    pub(super) const VALUE: Self = Self::optional("value", KeyKind::Number);
    pub(super) const BOUNDS: Self = BOUNDS.key("bounds");

    pub(super) const fn required(name: &'static str, kind: KeyKind) -> Self {
        Self { name, kind, is_required: true }
    }

    pub(super) const fn optional(name: &'static str, kind: KeyKind) -> Self {
        Self { name, kind, is_required: false }
    }
}

/// What a key takes. Kinds with the same [`KeyValue`] tell the fuzzer which numbers are plausible, and
/// the reader which lists are no longer than a rank.
#[derive(Clone, Copy)]
pub enum KeyKind {
    Operand,
    /// An operand whose type does not matter.
    Bits,
    Indices,
    /// An operand of bools.
    Condition,
    /// An f32 operand of the shape `[count, 4]`.
    Boxes,
    /// An operand that broadcasts to `x`.
    Coefficients,
    NumberOrCoefficients,
    Operands,
    Int,
    /// A whole number, or an integer operand of one element.
    IntOrIndex,
    Axis,
    Ints,
    Axes,
    PerAxis,
    PerAxisOrIndices,
    PerAxisOrNull,
    PairPerAxis,
    Shape,
    Flag,
    Number,
    DType,
    Word(&'static [&'static str]),
}

#[derive(Debug)]
pub enum KeyValue {
    /// A part of the list of operands that [`OpSchema::add`] is given.
    Operands(std::ops::Range<usize>),
    Int(i64),
    Ints(Vec<i64>),
    Nullable(Vec<Option<i64>>),
    Pairs(Vec<(i64, i64)>),
    Shape(Vec<usize>),
    Flag(bool),
    Number(Number),
    DType(DType),
    /// An index into the key's words.
    Word(usize),
}

/// A number from a plan file, whose type is not yet known.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub nearest: f64,
    /// The exact value, if that is a whole number of a size that some type holds.
    pub whole: Option<i128>,
}

impl Number {
    pub fn for_type(self, dtype: DType) -> Result<Scalar, Fault> {
        let is_float = dtype.is_float();
        let value = || format!("of about {:?} exactly", self.nearest);
        match self.whole {
            // Zero goes on as a float, which keeps its sign.
            Some(whole) if whole != 0 || !is_float => Ok(whole.into()),
            _ if is_float => Ok(self.nearest.into()),
            _ => Err(Fault::ValueDoesNotFit { value: value(), dtype }),
        }
    }
}

/// The words of an option, and what each stands for.
pub(super) struct Keywords<T: 'static>(pub &'static [&'static str], pub &'static [T]);

impl<T> Keywords<T> {
    pub const fn key(self, name: &'static str) -> Key {
        assert!(self.0.len() == self.1.len());
        Key::optional(name, KeyKind::Word(self.0))
    }
}

/// The values of one step. A key that is missing reads as 0, false or an empty list.
pub(super) struct KeyValues<'a> {
    op: &'a OpSchema,
    values: &'a [(&'a str, KeyValue)],
    operands: &'a [Operand<'a>],
}

impl<'a> KeyValues<'a> {
    fn get(&self, key: &str) -> Option<&'a KeyValue> {
        debug_assert!(self.declares(key), "{} has no key `{key}`", self.op.name);
        self.values.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn declares(&self, key: &str) -> bool {
        self.op.keys().any(|own| own.name == key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn x(&self) -> Operand<'a> {
        self.operand("x")
    }

    pub fn operand(&self, key: &str) -> Operand<'a> {
        self.operands(key)[0]
    }

    pub fn operands(&self, key: &str) -> &'a [Operand<'a>] {
        let Some(KeyValue::Operands(at)) = self.get(key) else { return &[] };
        &self.operands[at.clone()]
    }

    pub fn int(&self, key: &str) -> i64 {
        if let Some(&KeyValue::Int(int)) = self.get(key) { int } else { 0 }
    }

    pub fn axis_or_last(&self, key: &str) -> i64 {
        if self.has(key) { self.int(key) } else { -1 }
    }

    pub fn ints(&self, key: &str) -> &[i64] {
        if let Some(KeyValue::Ints(ints)) = self.get(key) { ints } else { &[] }
    }

    pub fn two(&self, key: &'static str) -> Result<[i64; 2]> {
        let ints = self.ints(key);
        ints.try_into().map_err(|_| {
            Fault::WrongLength { argument: key, len: ints.len(), expected: 2 }.in_op(self.op.name)
        })
    }

    pub fn nullable(&self, key: &str) -> &[Option<i64>] {
        if let Some(KeyValue::Nullable(ints)) = self.get(key) { ints } else { &[] }
    }

    pub fn pairs(&self, key: &str) -> &[(i64, i64)] {
        if let Some(KeyValue::Pairs(pairs)) = self.get(key) { pairs } else { &[] }
    }

    pub fn shape(&self, key: &str) -> &[usize] {
        if let Some(KeyValue::Shape(shape)) = self.get(key) { shape } else { &[] }
    }

    pub fn flag(&self, key: &str) -> bool {
        matches!(self.get(key), Some(KeyValue::Flag(true)))
    }

    pub fn dtype(&self, key: &str) -> Option<DType> {
        if let Some(&KeyValue::DType(dtype)) = self.get(key) { Some(dtype) } else { None }
    }

    pub fn float(&self, key: &str) -> Option<f32> {
        let Some(KeyValue::Number(number)) = self.get(key) else { return None };
        Some(
            number
                .whole
                .filter(|&whole| whole != 0)
                .map_or(number.nearest as f32, |whole| whole as f32),
        )
    }

    pub fn scalar(&self, key: &str, dtype: DType) -> Result<Scalar> {
        let Some(KeyValue::Number(number)) = self.get(key) else { return Ok(0.into()) };
        number.for_type(dtype).map_err(|fault| fault.in_op(self.op.name))
    }

    pub fn word<T: Copy>(&self, key: &str, words: Keywords<T>) -> Option<T> {
        if let Some(&KeyValue::Word(at)) = self.get(key) { Some(words.1[at]) } else { None }
    }

    pub fn bounds(&self) -> Option<Bounds> {
        self.word("bounds", BOUNDS)
    }

    pub fn conflict(&self, reason: &'static str) -> Error {
        Fault::ConflictingKeys { reason }.in_op(self.op.name)
    }
}
