//! A step that runs one of the caller's kernels.

mod call;

use std::sync::Arc;

use super::prelude::*;
use crate::graph::{Callee, KernelCall, KernelOperand, LiveCall, Passing};
use crate::types::{Error, Limits};
pub use call::{Call, OperandOptions};

#[derive(Clone, Debug)]
enum Role {
    Read,
    Written,
    Result(DType, Vec<Extent>),
}

/// A [`Call`] without its operands.
#[derive(Clone, Debug)]
struct DispatchKernel {
    /// An index into the batch's list of kernels, set when the call is added.
    kernel: usize,
    name: Option<Arc<str>>,
    roles: Vec<Role>,
    passings: Arc<[Passing]>,
    workgroups: [Extent; 3],
    pushed: Vec<u8>,
    /// The byte offset in `pushed` of each word that follows a length.
    pushed_extents: Vec<(usize, Extent)>,
    /// All of the above that may follow a length, gathered when the call is added.
    extents: Vec<Extent>,
    measures_bindings: bool,
}

impl Batch {
    /// Runs your own kernel as a step, with the barriers that its bindings need. Returns the values of
    /// its [`Call::result`]s. `docs/inference.md` has an example.
    ///
    /// # Safety
    /// With these operands, push constants and workgroups, and at every length that a run is given, the
    /// kernel must end, stay inside its operands, and write none that is given by [`Call::read`].
    #[allow(unsafe_code, reason = "the caller vouches for a kernel")]
    pub unsafe fn dispatch(&mut self, call: Call) -> Result<Vec<Value>> {
        let Call { kernel, operands, options, op } = call;
        let refuse = |fault: Fault| fault.in_op("dispatch");
        let number = self.kernel_number(kernel).map_err(refuse)?;
        let bindings = options.iter().filter(|own| !own.0.by_address).count();
        if bindings < options.len() && !self.context.features().device_addresses {
            return Err(Error::Unsupported { what: "device addresses" });
        }
        Fault::check_length("bindings", bindings, kernel.bindings).map_err(refuse)?;
        let ids = operands.into_iter().map(|operand| self.operand("dispatch", operand));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        let ranks = ids.iter().map(|&id| self.graph().spec(id).rank());
        if op.pushed_extents.iter().any(|own| own.1.is_on_device()) {
            return cannot_follow("push constants are the host's, so bind `extents` instead")
                .map_err(refuse);
        }
        let shapes = op
            .roles
            .iter()
            .flat_map(|role| if let Role::Result(_, shape) = role { &shape[..] } else { &[] });
        let pushed = op.pushed_extents.iter().map(|own| &own.1);
        let extents = shapes.chain(pushed).chain(&op.workgroups).copied().collect();
        let op = DispatchKernel { kernel: number, extents, ..op }.with_passings(&options, ranks);
        self.add_on_nodes(op, &ids)
    }
}

impl DispatchKernel {
    /// Makes room among the push constants for each operand's words. `ranks` leaves out the results.
    fn with_passings(
        mut self,
        options: &[(OperandOptions, usize)],
        mut ranks: impl Iterator<Item = usize>,
    ) -> Self {
        let (mut passings, mut added) = (Vec::new(), 0);
        for (role, &(options, before)) in self.roles.iter().zip(options) {
            let rank = match role {
                Role::Result(_, shape) => shape.len(),
                _ => ranks.next().unwrap_or(0),
            };
            let OperandOptions { strided, by_address, forbid_copy } = options;
            let mut passing = Passing {
                is_strided: strided,
                is_by_address: by_address,
                forbids_copy: forbid_copy,
                pushed_at: 0,
            };
            if passing.word_count(rank) > 0 {
                let at = before + added;
                passing.pushed_at = at.next_multiple_of(passing.word_bytes());
                let room = passing.pushed_at - at + passing.word_count(rank) * passing.word_bytes();
                self.pushed.splice(at..at, std::iter::repeat_n(0, room));
                let later = self.pushed_extents.iter_mut().filter(|own| own.0 >= at);
                later.for_each(|own| own.0 += room);
                added += room;
            }
            passings.push(passing);
        }
        Self { passings: passings.into(), ..self }
    }
}

impl AnyOp for DispatchKernel {
    fn name(&self) -> &'static str {
        "dispatch"
    }

    fn extents(&self) -> &[Extent] {
        &self.extents
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let call = self.call(builder, operands)?;
        let results =
            self.roles.iter().zip(&call.bindings).filter(|own| matches!(own.0, Role::Result(..)));
        let results = results.map(|own| own.1.id).collect();
        // A kernel that does not run still takes a node, so that later ones keep their ids.
        let runs = !call.workgroups.contains(&0);
        builder.push_effect(if runs {
            NodeKind::Call(Box::new(call))
        } else {
            NodeKind::Constant(0)
        })?;
        Ok(results)
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (mut call, mut results) = (self.call(builder, operands)?, Vec::new());
        for (number, (role, passing)) in self.roles.iter().zip(self.passings.iter()).enumerate() {
            let id = &mut call.bindings[number].id;
            if let Role::Result(_, shape) = role {
                let extents =
                    shape.iter().map(|&own| builder.expr(own)).collect::<Result<_, _>>()?;
                builder.set_extents(*id, extents)?;
            }
            let (spec, extents) = (builder.spec(*id).clone(), builder.extents(*id));
            if self.measures_bindings && extents.iter().any(Expr::has_chosen) {
                return cannot_follow("the kernel asks for the length of a binding");
            } else if builder.is_live(*id) && spec.layout != Layout::Dense {
                return cannot_follow("a kernel takes a packed value that follows it");
            }
            let has_gaps =
                !(passing.is_strided || builder.live_box(*id).is_prefix() || spec.is_empty());
            match role {
                Role::Result(..) if has_gaps => {
                    let (count, flat) = (builder.live_box(*id).count(), builder.flat_spec(&spec)?);
                    builder.graph.nodes[*id].spec = flat;
                    builder.set_extents(*id, vec![count])?;
                    results.push((*id, Some((spec, extents))));
                }
                Role::Result(..) => results.push((*id, None)),
                _ if has_gaps && passing.forbids_copy && !builder.is_expanded(*id) => {
                    return Err(Fault::OperandCopied { step: builder.step.index, operand: number });
                }
                _ if has_gaps => *id = builder.compact(*id)?,
                _ => {}
            }
        }
        let max = builder.limits.max_workgroups;
        let mut word = |extent, most: u32| {
            builder.expr(extent).and_then(|own| builder.within(own, most.into()))
        };
        let [x, y, z] = self.workgroups.map(|count| word(count, max));
        let pushed =
            self.pushed_extents.iter().map(|&(at, extent)| Ok((at, word(extent, u32::MAX)?)));
        let pushed = pushed.collect::<Result<_, Fault>>()?;
        call.live = Some(Arc::new(LiveCall { pushed, workgroups: [x?, y?, z?] }));
        builder.push_effect(NodeKind::Call(Box::new(call)))?;
        let expanded = |(id, whole)| match whole {
            Some((spec, extents)) => builder.expand(id, spec, extents),
            None => Ok(id),
        };
        results.into_iter().map(expanded).collect()
    }
}

impl DispatchKernel {
    /// Checks the call, and adds the nodes of its results.
    fn call(
        &self,
        builder: &mut Builder,
        operands: &[NodeId],
    ) -> Result<KernelCall<KernelOperand>, Fault> {
        let mut pushed = self.pushed.clone();
        let room = Limits::PUSH_CONSTANT_BYTES as u64;
        Fault::check_count("bytes of push constants", pushed.len() as u64, room)?;
        for &(offset, extent) in &self.pushed_extents {
            pushed[offset..][..4]
                .copy_from_slice(&builder.word("push_extent", extent, u32::MAX)?.to_ne_bytes());
        }
        let max = builder.limits.max_workgroups;
        let [x, y, z] = self.workgroups.map(|count| builder.word("workgroups", count, max));
        let workgroups = [x?, y?, z?];

        let (mut operands, mut bindings) = (operands.iter(), Vec::new());
        for (binding, passing) in self.roles.iter().zip(self.passings.iter()) {
            let id = match binding {
                Role::Read | Role::Written => *operands.next().ok_or(Fault::NoOperands)?,
                Role::Result(dtype, shape) => {
                    let lengths = shape.iter().map(|&extent| builder.count("shape", extent));
                    let spec =
                        Spec::new(*dtype, lengths.collect::<Result<_, _>>()?, Layout::Dense)?;
                    let id = builder.push(spec, NodeKind::Uninitialised)?;
                    builder.graph.nodes[id].varies = shape.iter().any(Extent::varies);
                    id
                }
            };
            let (spec, writes) = (builder.spec(id), !matches!(binding, Role::Read));
            if !passing.is_by_address {
                let most = builder.limits.max_kernel_binding_bytes;
                Fault::check_count("bytes in one binding", spec.storage_bytes(), most)?;
            }
            if passing.is_strided {
                Fault::check_layout("a strided operand", spec.layout, Layout::Dense)?;
            }
            if let (NodeKind::Input(view), true) = (&builder.graph.nodes[id].kind, writes) {
                view.check_writable()?;
            }
            bindings.push(KernelOperand { id, writes });
        }
        let call = KernelCall::new(Callee::User(self.kernel), bindings, self.passings.clone());
        Ok(KernelCall { name: self.name.clone(), pushed, workgroups, ..call })
    }
}
