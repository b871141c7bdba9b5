//! Scatters, at a cost of outputs plus updates.
//!
//! A scatter is a job whose target has a look-up. Its leading axes go over index tuples, and the
//! rest over the *columns* that each tuple updates.

mod bins;
mod reduce;
mod replace;
mod sort;

use super::emitter::Emitter;
use super::job::Job;
use super::kernel::{Form, Words, forms};
use super::{Binding, Kernel, Reduction, Shader};
use crate::map::Stage;
use crate::{DType, Reduce};

/// The bytes of an entry: a key and a payload.
const ENTRY_BYTES: i64 = 8;

/// Up to these, each chunk of a `replace` looks through the later tuples itself. That is one move, which
/// can share a dispatch.
const FEW_TUPLES: i64 = 16;
const FEW_BYTES: i64 = 256 << 10;

/// One entry for each tuple of a job. Key `k` stands for the address `base + k * stride`.
#[derive(Clone, Copy)]
struct Entries {
    binding: Binding,
    count: i64,
    /// One past the last key. A tuple that is out of range, or another window's, has this key.
    dropped: i64,
    base: i64,
    stride: i64,
}

/// The tuples of a job, as a stage that gives the key of each.
struct Keys {
    stage: Stage,
    /// As in [`Entries`].
    dropped: i64,
    base: i64,
    stride: i64,
}

impl Keys {
    /// `tuples` gives the address of each tuple's first column.
    fn of(mut tuples: Stage) -> Self {
        tuples.collapse();
        let (span, stride) = (tuples.span(), tuples.granule().max(1));
        tuples.offset -= span.low;
        tuples.divide(stride);
        Self { stage: tuples, dropped: (span.len() - 1) / stride + 1, base: span.low, stride }
    }
}

impl Emitter<'_> {
    pub fn scatter(&mut self, job: Job, reduction: Reduction) {
        let unique = reduction.unique || job.tuple_count() == 1;
        let is_tiny = job.target.lookup.is_some()
            && job.tuple_count() <= FEW_TUPLES
            && job.target.size() * job.unit <= FEW_BYTES;
        match reduction.reduce {
            Reduce::Replace if unique => self.run(job),
            Reduce::Replace if is_tiny => self.run(Job { gives_way: true, ..job }),
            Reduce::Replace => self.or_general(job, Self::replace),
            _ => self.or_general(job, |emitter, job| {
                emitter.reduce(job, Reduction { unique, ..reduction })
            }),
        }
    }

    /// The kernels, apart from moves, with which a scatter of any size can be done.
    pub fn general_scatter_kernels(
        &self,
        dtype: DType,
        reduction: Reduction,
        has_one_tuple: bool,
    ) -> Vec<Kernel> {
        let (sorts, replaces) =
            (!(reduction.unique || has_one_tuple), reduction.reduce == Reduce::Replace);
        let mut kernels = Vec::new();
        if sorts || !replaces {
            kernels.push(self.kernel(Shader::ScatterKeys, &[forms::GENERAL.bits(); 2]));
        }
        if sorts {
            kernels.extend(self.sort_kernels());
        }
        if !replaces {
            kernels.extend(self.general_reduce_kernels(dtype));
        } else if sorts {
            kernels.push(self.kernel(Shader::ScatterClaim, &[]));
            kernels.extend([0, 1].map(|sorted| self.kernel(Shader::ScatterWinners, &[sorted])));
        }
        kernels
    }

    /// The most tuples whose entries one dispatch can handle.
    fn most_tuples(&self) -> i64 {
        (self.room.binding_bytes / ENTRY_BYTES).min(self.room.units)
    }

    /// `payload` gives what each tuple's entry carries.
    fn entries(&mut self, keys: Keys, mut payload: Stage) -> Entries {
        let Keys { stage: mut tuples, dropped, base, stride } = keys;
        payload.collapse();
        let count = tuples.size();
        let binding = self.scratch_binding(count * ENTRY_BYTES);
        let bindings = [None, Some(binding.for_writing()), None, self.bind_indices(&mut tuples)];
        let forms = [self.form(forms::TUPLES, &tuples), self.form(forms::UPDATES, &payload)];
        let mut words = Words::of([count, dropped]);
        words.stage(forms[0], &tuples);
        words.stage(forms[1], &payload);
        self.dispatch(
            self.kernel(Shader::ScatterKeys, &forms.map(Form::bits)),
            bindings,
            words,
            count,
        );
        Entries { binding, count, dropped, base, stride }
    }
}

/// A stage's first `rank` axes, with its offset and look-up; and the other axes, from address 0.
fn tuples_and_columns(mut stage: Stage, rank: usize) -> (Stage, Stage) {
    let columns = Stage::view(0, stage.axes.split_off(rank));
    (stage, columns)
}
