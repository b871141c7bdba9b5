//! Collecting ops, and submitting them together. The ops themselves are in `ops`.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::map::{Region, Slot};
use crate::ops::Builder;
use crate::plan::{Id, Kind, Plan, Settings};
use crate::spec::Spec;
use crate::tensor::Storage;
use crate::{Context, DType, Error, Fault, Layout, Result, Submission, Tensor, Transfers};

/// The result of an op, for use by later ops of the same [`Batch`]. It need never exist in memory:
/// [`Batch::output`] and [`Batch::write`] put it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    batch: u64,
    id: Id,
}

/// What an op takes: a `&Tensor` or a [`Value`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operand<'a> {
    /// What the tensor holds at this point of the batch.
    Tensor(&'a Tensor),
    /// An earlier result.
    Value(Value),
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<Value> for Operand<'_> {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

/// Any number of ops that run as one submission.
///
/// An op is checked when it is added, and runs only after [`submit`](Self::submit). An op that is
/// refused leaves the batch as it was. Ops take effect as if run one by one, in order.
#[must_use = "nothing runs until the batch is submitted"]
pub struct Batch {
    context: Context,
    serial: u64,
    builder: Builder,
    /// The storage of each [`Slot::Tensor`], and whether this batch made it for an output.
    storages: Vec<(Arc<Storage>, bool)>,
    slots_by_address: HashMap<usize, usize>,
    transfers: Transfers,
    fuses: bool,
}

impl Batch {
    pub(crate) fn new(context: Context) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self {
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            builder: Builder::new(context.limits().max_tensor_bytes),
            storages: Vec::new(),
            slots_by_address: HashMap::new(),
            transfers: Transfers::default(),
            fuses: true,
            context,
        }
    }

    /// Chooses between Vulkan's transfer commands and shaders. The results are the same.
    pub fn set_transfers(&mut self, transfers: Transfers) {
        self.transfers = transfers;
    }

    /// Switches fusion on, as it is by default, or off. Without it, every op's result goes to memory.
    /// The results are the same.
    pub fn set_fusion(&mut self, fuses: bool) {
        self.fuses = fuses;
    }

    /// Says what submitting the batch now would do: which ops fuse, the bytes that they move, each
    /// command with its kernel and the ranges that it binds, and the barriers. The text is for people,
    /// and may change between releases. Steps and tensors are numbered in the order of their first use.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let padded = batch.pad(&x, &[(0, 0), (1, 0)], 0)?;
    /// let y = batch.transpose(padded, &[1, 0])?;
    /// batch.output(y)?;
    /// assert!(batch.explain().starts_with("fused steps 0 pad, 1 transpose: moves 32 bytes"));
    /// # Ok(()) }
    /// ```
    pub fn explain(&self) -> String {
        self.plan(true).to_string()
    }

    /// The logical shape of a tensor or value.
    pub fn shape<'a>(&'a self, x: impl Into<Operand<'a>>) -> Result<&'a [usize]> {
        Ok(&self.spec("shape", x.into())?.shape)
    }

    /// The element type of a tensor or value.
    pub fn dtype<'a>(&'a self, x: impl Into<Operand<'a>>) -> Result<DType> {
        Ok(self.spec("dtype", x.into())?.dtype)
    }

    /// The layout of a tensor or value.
    pub fn layout<'a>(&'a self, x: impl Into<Operand<'a>>) -> Result<Layout> {
        Ok(self.spec("layout", x.into())?.layout)
    }

    /// A new tensor that will hold `x`, and shares memory with no other. Until this batch is
    /// submitted, only this batch can use it.
    pub fn output<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Tensor> {
        let value = self.operand(x.into()).map_err(|fault| fault.in_op("output"))?;
        let spec = self.builder.spec(value).clone();
        let tensor = Tensor::allocate(&self.context, spec.clone())?;
        let to = self.region(&tensor, true);
        self.builder.graph.push(spec, Kind::Write { value, to });
        Ok(tensor)
    }

    /// Writes `x` into an existing tensor or view of the same type and shape, in either layout.
    ///
    /// Earlier ops see the destination's old contents and later ones the new. If the two overlap,
    /// `x` is read before anything is written. A scatter or `update_slice` whose base is the
    /// destination works in place, without copying it.
    ///
    /// Each of the destination's strides must step over all that the smaller ones reach, so that no
    /// element is written twice.
    pub fn write<'a>(&mut self, x: impl Into<Operand<'a>>, destination: &Tensor) -> Result<()> {
        self.try_write(x.into(), destination).map_err(|fault| fault.in_op("write"))
    }

    fn try_write(&mut self, x: Operand, destination: &Tensor) -> Result<(), Fault> {
        let value = self.operand(x)?;
        let spec = self.builder.spec(value).clone();
        Fault::check_type("destination", destination.dtype(), spec.dtype)?;
        Fault::check_shape("destination", destination.shape(), &spec.shape)?;
        let to = self.own_region(destination)?;
        if !spec.is_empty() && !to.view.is_injective() {
            return Err(Fault::DestinationOverlaps);
        }
        self.builder.graph.push(spec, Kind::Write { value, to });
        Ok(())
    }

    /// Plans the batch and hands it to the device, without waiting for it.
    pub fn submit(self) -> Result<Submission> {
        let plan = self.plan(false);
        let is_missing = |slot| {
            let Slot::Tensor(slot) = slot else { return false };
            let (storage, is_output) = &self.storages[slot];
            !is_output && !storage.is_computed.load(Ordering::Acquire)
        };
        if plan
            .commands
            .iter()
            .flat_map(|command| command.bindings())
            .any(|binding| is_missing(binding.slot))
        {
            return Err(Error::NotComputed);
        }

        let blocks = self.storages.iter().map(|(storage, _)| storage.block.clone()).collect();
        let ticket = self.context.runtime.submit(&plan, blocks)?;
        for (storage, _) in self.storages.iter().filter(|(_, is_output)| *is_output) {
            storage.is_computed.store(true, Ordering::Release);
        }
        Ok(Submission { context: self.context, ticket, stats: plan.stats(), checks: plan.checks })
    }

    fn plan(&self, takes_notes: bool) -> Plan {
        let bytes: Vec<_> = self.storages.iter().map(|(storage, _)| storage.bytes).collect();
        let tuning = self.context.tuning.with_transfers(self.transfers);
        Plan::new(
            &self.builder.graph,
            &bytes,
            Settings { limits: self.context.limits(), tuning, fuses: self.fuses, takes_notes },
        )
    }

    /// Adds one op with any number of operands and results.
    pub(crate) fn variadic_op<'a>(
        &mut self,
        op: &'static str,
        operands: impl IntoIterator<Item = Operand<'a>>,
        lower: impl FnOnce(&mut Builder, &[Id]) -> Result<Vec<Id>, Fault>,
    ) -> Result<Vec<Value>> {
        let ids = operands
            .into_iter()
            .map(|operand| self.operand(operand))
            .collect::<Result<Vec<_>, _>>();
        let results = self.builder.step(op, |builder| lower(builder, &ids?))?;
        Ok(results.into_iter().map(|id| Value { batch: self.serial, id }).collect())
    }

    /// Adds one op with a fixed number of operands.
    pub(crate) fn op<const N: usize>(
        &mut self,
        op: &'static str,
        operands: [Operand; N],
        lower: impl FnOnce(&mut Builder, [Id; N]) -> Result<Id, Fault>,
    ) -> Result<Value> {
        let mut ids = [0; N];
        for (id, operand) in ids.iter_mut().zip(operands) {
            *id = self.operand(operand).map_err(|fault| fault.in_op(op))?;
        }
        let [id] = self.builder.step(op, |builder| Ok([lower(builder, ids)?]))?;
        Ok(Value { batch: self.serial, id })
    }

    fn spec<'a>(&'a self, op: &'static str, x: Operand<'a>) -> Result<&'a Spec> {
        match x {
            Operand::Tensor(tensor) => Ok(&tensor.spec),
            Operand::Value(value) if value.batch == self.serial => Ok(self.builder.spec(value.id)),
            Operand::Value(_) => Err(Fault::ForeignValue.in_op(op)),
        }
    }

    fn operand(&mut self, operand: Operand) -> Result<Id, Fault> {
        match operand {
            Operand::Value(value) if value.batch == self.serial => Ok(value.id),
            Operand::Value(_) => Err(Fault::ForeignValue),
            Operand::Tensor(tensor) => {
                let region = self.own_region(tensor)?;
                Ok(self.builder.graph.push(tensor.spec.clone(), Kind::Input(region)))
            }
        }
    }

    fn own_region(&mut self, tensor: &Tensor) -> Result<Region, Fault> {
        if tensor.context().is(&self.context) {
            Ok(self.region(tensor, false))
        } else {
            Err(Fault::ForeignTensor)
        }
    }

    fn region(&mut self, tensor: &Tensor, is_output: bool) -> Region {
        let slot =
            self.slots_by_address.entry(Arc::as_ptr(&tensor.storage).addr()).or_insert_with(|| {
                self.storages.push((tensor.storage.clone(), is_output));
                self.storages.len() - 1
            });
        tensor.region(Slot::Tensor(*slot))
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("context", &self.context).finish_non_exhaustive()
    }
}
