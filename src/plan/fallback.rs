//! Planning with only the kernels that have been compiled.
//!
//! A program compiles a few general kernels ahead. Whatever its lengths and tensors then are, those
//! can stand in for any specialised one.

use super::emitter::Emitter;
use super::kernel::{Form, forms};
use super::merge::{check_table_kernel, table_kernel};
use super::task::Work;
use super::{Command, Graph, Kernel, Kind, Settings, Shader};
use crate::map::Stage;

/// The kernels with which `graph` can always be planned.
pub fn general_kernels(graph: &Graph, settings: Settings) -> Vec<Kernel> {
    let emitter = Emitter::new(graph, &[], settings);
    let mut kernels = vec![emitter.any_move_kernel(), table_kernel(false)];
    for node in &graph.nodes {
        match &node.kind {
            Kind::Check { .. } => kernels.extend([
                emitter.kernel(Shader::CheckIndices, &[forms::GENERAL.bits()]),
                check_table_kernel(),
            ]),
            Kind::Scatter { indexing, reduction, .. } => {
                let has_one_tuple = indexing.tuple_shape().iter().all(|&extent| extent <= 1);
                kernels.extend(emitter.general_scatter_kernels(
                    node.spec.dtype,
                    *reduction,
                    has_one_tuple,
                ));
            }
            _ => {}
        }
    }
    kernels
}

impl Emitter<'_> {
    pub fn may_use(&self, kernel: &Kernel) -> bool {
        self.settings.compiled.is_none_or(|is_compiled| is_compiled(kernel))
    }

    pub fn form(&self, forms: &[Form], stage: &Stage) -> Form {
        Form::choose(if self.is_general { &[] } else { forms }, stage)
    }

    /// Keeps what `emit` adds if its kernels may be used, and otherwise has it start again with general ones.
    pub fn or_general<T: Clone>(&mut self, input: T, emit: impl Fn(&mut Self, T)) {
        if self.settings.compiled.is_none() {
            return emit(self, input);
        }
        let before = (self.tasks.len(), self.scratch.len(), self.checks.len(), self.outbox.0.len());
        emit(self, input.clone());
        let is_usable = self.tasks[before.0..].iter().all(|task| match &task.work {
            Work::Command(command) => match &**command {
                Command::Dispatch(dispatch) => self.may_use(&dispatch.kernel),
                _ => true,
            },
            Work::Check(check) => self.may_use(&check.alone.kernel),
            Work::Move(_) | Work::Linear(_) => true,
        });
        if !is_usable {
            self.tasks.truncate(before.0);
            self.scratch.truncate(before.1);
            self.checks.truncate(before.2);
            self.outbox.0.truncate(before.3);
            self.is_general = true;
            emit(self, input);
            self.is_general = false;
        }
    }
}
