//! Submitting a program's runs to wgpu's queue.

use std::fmt;
use std::sync::Arc;

use restride::{Recording, Stats, Submission};

use crate::error::catch_wgpu_errors;
use crate::resource::{Resource, hand_over};
use crate::wgpu::{self, CommandBuffer, hal::api::Vulkan};
use crate::{Arguments, Context, Error, Result, Run};

/// A batch that has been planned and compiled. It keeps the batch's buffers and textures alive.
///
/// Any number of runs may be in flight, from any threads, and anything may be dropped meanwhile.
pub struct Program {
    pub(crate) inner: restride::Program,
    pub(crate) context: Context,
    pub(crate) resources: Vec<Arc<Resource>>,
}

impl Program {
    /// Submits a run, after all that wgpu's queue has been given so far. It neither waits nor compiles.
    pub fn run(&self, arguments: &Arguments) -> Result<Run> {
        self.run_between([], arguments, [])
    }

    /// Submits `before`, a run and `after`, all in one submission. If there is an error, none of them runs.
    ///
    /// A run is two command buffers, since wgpu does not mix its commands with raw ones. They are not handed out,
    /// because the second is valid only right after the first.
    pub fn run_between(
        &self,
        before: impl IntoIterator<Item = CommandBuffer>,
        arguments: &Arguments,
        after: impl IntoIterator<Item = CommandBuffer>,
    ) -> Result<Run> {
        // The caller's iterators could destroy a resource, so they run before it is checked.
        let (before, after) = (Vec::from_iter(before), Vec::from_iter(after));
        let resources = arguments.resources(&self.resources)?;
        resources.iter().try_for_each(|resource| resource.check_alive())?;

        let Context { device, queue, frames, .. } = &self.context;
        catch_wgpu_errors(device, || {
            let frame = frames.open(queue);
            // SAFETY: the run's resources are alive. The commands are submitted once, while the frame is open, and right
            // after the hand-over. wgpu submits both or neither.
            let (commands, submission) = unsafe { self.record(arguments, frame.number) }?;
            let own = [hand_over(device, &resources), commands];
            let index = queue.submit(before.into_iter().chain(own).chain(after));
            #[cfg(feature = "wgpu-31")]
            let index = index.ok_or(Error::DeviceUnusable)?;
            Ok(Run { submission, index, device: device.clone() })
        })
    }

    /// # Safety
    /// The run's resources must be alive. The result may be submitted only while `frame` is open, and only right after
    /// their [`hand_over`].
    unsafe fn record(
        &self,
        arguments: &Arguments,
        frame: u64,
    ) -> Result<(CommandBuffer, Submission)> {
        let descriptor = wgpu::CommandEncoderDescriptor { label: Some("restride") };
        let mut encoder = self.context.device.create_command_encoder(&descriptor);
        // SAFETY: as the caller promises. The encoder is ours alone, outside a pass, and of the device's only queue.
        let recorded = unsafe {
            encoder.as_hal_mut::<Vulkan, _, _>(|hal| {
                let recording = Recording::new(hal?.raw_handle(), frame);
                Some(self.inner.record(recording, &arguments.inner))
            })
        };
        let submission = recorded.ok_or(Error::DeviceUnusable)??;
        Ok((encoder.finish(), submission))
    }

    /// Makes now all that restride needs for `count` runs in flight.
    pub fn reserve_runs(&self, count: usize) -> Result<()> {
        Ok(self.inner.reserve_runs(count)?)
    }

    /// Compiles the fastest kernels for runs like this one, as [`restride::Program::warm`] does.
    pub fn warm(&self, arguments: &Arguments) -> Result<()> {
        Ok(self.inner.warm(&arguments.inner)?)
    }

    /// What a run with these arguments would cost.
    pub fn stats(&self, arguments: &Arguments) -> Result<Stats> {
        Ok(self.inner.stats_with(&arguments.inner)?)
    }

    /// Says what a run with these arguments would do, as [`restride::Batch::explain`] does.
    pub fn explain(&self, arguments: &Arguments) -> Result<String> {
        Ok(self.inner.explain(&arguments.inner)?)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
