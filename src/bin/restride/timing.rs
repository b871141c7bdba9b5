//! `--repeat`: how long a batch takes, beside a plain copy.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::Result;
use restride::{Batch, Context, Tensor, Transfers};

/// The median time to build a batch, submit it and wait for it.
pub fn median_ms(runs: NonZeroUsize, build: impl Fn() -> Result<Batch>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        build()?.submit()?.wait()?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    let mut times = (0..runs.get()).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok((times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0)
}

/// The same for copying as many bytes as `outputs` hold, by a transfer or a shader, whichever is faster.
pub fn copy_ms<'a>(
    gpu: &Context,
    runs: NonZeroUsize,
    outputs: impl Iterator<Item = &'a Tensor>,
) -> Result<f64> {
    let bytes =
        |tensor: &Tensor| tensor.storage_shape().iter().product::<usize>() * tensor.dtype().size();
    let total = outputs.map(bytes).sum::<usize>().next_multiple_of(16);
    let largest = gpu.limits().max_tensor_bytes.try_into().unwrap_or(usize::MAX);
    // Not zeros, which some GPUs compress.
    let source = |start: usize| {
        let words = (0..(total - start).min(largest) as u64 / 8)
            .map(|at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let words: Vec<_> = words.collect();
        gpu.upload(&words, [words.len()])
    };
    let sources = (0..total).step_by(largest).map(source).collect::<Result<Vec<_>, _>>()?;

    let time = |transfers| {
        let copy = || {
            let mut batch = gpu.batch();
            batch.set_transfers(transfers);
            sources.iter().try_for_each(|source| batch.output(source).map(drop))?;
            Ok(batch)
        };
        // The first run compiles and allocates.
        median_ms(NonZeroUsize::MIN, copy)?;
        median_ms(runs, copy)
    };
    Ok(time(Transfers::Prefer)?.min(time(Transfers::Never)?))
}
