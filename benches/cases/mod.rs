//! The workloads, each with the definition of its result. A scale lengthens an outer axis.
#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

#[path = "../../tests/device/block_reference.rs"]
mod block_reference;
mod classes;
mod conversions;
mod inputs;
mod selections;
mod workloads;

use std::rc::Rc;

use restride::Layout::Dense;
use restride::{Batch, Context, Result, Tensor, Transfers, Value};

pub use classes::{CLASSES, Variant};
pub use conversions::CONVERSIONS;
pub use inputs::{Data, Inputs};
pub use selections::SELECTIONS;
pub use workloads::{WORKLOADS, new_shapes};

type Build = dyn Fn(&mut Batch) -> Result<Vec<Tensor>>;
/// The bits at a position of one of the outputs.
type Expected = dyn Fn(usize, &[usize]) -> u32;

pub struct Case {
    /// Adds the ops and their outputs to a batch.
    pub build: Box<Build>,
    expected: Box<Expected>,
    /// The bytes that it must read and write, unless it reads as many as it outputs.
    needed_bytes: Option<usize>,
}

impl Case {
    fn new<D: 'static>(
        data: D,
        op: impl Fn(&mut Batch, &D) -> Result<Value> + 'static,
        expected: impl Fn(&D, &[usize]) -> u32 + 'static,
    ) -> Result<Self> {
        let data = Rc::new(data);
        let same = data.clone();
        Ok(Self {
            build: Box::new(move |batch| op(batch, &data).and_then(|y| Ok(vec![batch.output(y)?]))),
            expected: Box::new(move |_, at| expected(&same, at)),
            needed_bytes: None,
        })
    }

    /// The bytes that any way of giving these outputs must read and write.
    pub fn needed_bytes(&self, outputs: &[Tensor]) -> usize {
        self.needed_bytes.unwrap_or(2 * bytes_of(outputs))
    }

    fn needing(self, bytes: usize) -> Self {
        Self { needed_bytes: Some(bytes), ..self }
    }

    /// Builds a batch, submits it and waits.
    pub fn run(&self, gpu: &Context) -> Result<Vec<Tensor>> {
        let mut batch = gpu.batch();
        let outputs = (self.build)(&mut batch)?;
        batch.submit()?.wait().map(|()| outputs)
    }

    /// Whether every element of every output is as defined.
    pub fn is_right(&self, outputs: Vec<Tensor>) -> Result<bool> {
        for (number, tensor) in outputs.into_iter().enumerate() {
            let got = Data { bytes: tensor.to_bytes()?, tensor };
            let (shape, mut at) = (got.tensor.shape(), vec![0; got.tensor.shape().len()]);
            loop {
                if got.at(&at) != (self.expected)(number, &at) {
                    return Ok(false);
                }
                let Some(axis) = (0..at.len()).rfind(|&axis| at[axis] + 1 < shape[axis]) else {
                    break;
                };
                at[axis] += 1;
                at[axis + 1..].fill(0);
            }
        }
        Ok(true)
    }
}

pub fn bytes_of(tensors: &[Tensor]) -> usize {
    tensors.iter().map(|it| it.storage_shape().iter().product::<usize>() * it.dtype().size()).sum()
}

/// The yardstick: a plain copy, by a transfer command or by a shader.
pub fn copy(inputs: &mut Inputs, bytes: usize, transfers: Transfers) -> Result<Case> {
    let op = move |batch: &mut Batch, x: &Data| {
        batch.set_transfers(transfers);
        batch.reshape(&x.tensor, &[-1])
    };
    Case::new(inputs.floats(&[bytes.div_ceil(16) * 4], Dense)?, op, Data::at)
}

/// Every workload but `new_shapes` and a baseline.
pub fn names() -> impl Iterator<Item = &'static str> {
    WORKLOADS
        .iter()
        .chain(CONVERSIONS)
        .chain(SELECTIONS)
        .map(|(name, _)| *name)
        .chain(CLASSES.iter().map(|(name, ..)| *name))
}

pub fn by_name(name: &str, inputs: &mut Inputs) -> Option<Result<Case>> {
    let baseline = ("q8_rows_own_shader", conversions::q8_rows_by_own_shader as _);
    let workload = WORKLOADS
        .iter()
        .chain(CONVERSIONS)
        .chain(SELECTIONS)
        .chain([&baseline])
        .find(|(own, _)| *own == name)
        .map(|(_, workload)| workload(inputs));
    workload.or_else(|| {
        CLASSES
            .iter()
            .find(|(own, ..)| *own == name)
            .map(|&(_, variant, class)| class(inputs, variant))
    })
}
