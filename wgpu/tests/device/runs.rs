//! Runs take effect in order with wgpu's work, and their frames end by themselves.

use restride_wgpu::Arguments;
use restride_wgpu::restride::{DType, ScatterOptions};
use restride_wgpu::wgpu::BufferUsages;

use crate::Outcome;
use crate::host::{Host, buffer};

#[test]
fn a_run_comes_between_its_neighbours() -> Outcome {
    let host = Host::lock();
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    let [source, middle, result] = [(); 3].map(|()| buffer(&host.device, 12, usage));
    let tensor = host.gpu.tensor(&middle, DType::I32, [3])?;
    let mut batch = host.gpu.batch();
    let x = batch.read(&tensor)?;
    let rolled = batch.roll(x, &[1], &[0])?;
    batch.write(rolled, &tensor)?;

    host.queue.write_buffer(&source, 0, bytemuck::bytes_of(&[1, 2, 3]));
    let copy =
        |from, to| host.encode(|encoder| encoder.copy_buffer_to_buffer(from, 0, to, 0, None));
    batch.prepare()?.run_between(
        [copy(&source, &middle)],
        &Arguments::new(),
        [copy(&middle, &result)],
    )?;
    assert_eq!(host.read_buffer::<i32>(&result)?, [3, 1, 2]);
    Ok(())
}

#[test]
fn a_scatter_into_what_was_read_works_in_place() -> Outcome {
    let host = Host::lock();
    let tensor = host.gpu.tensor(&host.buffer(1 << 20), DType::I32, [512, 512])?;
    let mut batch = host.gpu.batch();
    let (x, row) = (batch.read(&tensor)?, batch.upload(&[1; 512], [1, 512])?);
    let ids = batch.upload(&[3], [1, 1])?;
    let updated = batch.scatter_nd(x, ids, row, ScatterOptions::new())?;
    batch.write(updated, &tensor)?;
    // A copy of the base would go through scratch, since it is the destination too.
    let stats = batch.prepare()?.stats(&Arguments::new())?;
    assert!(stats.scratch_bytes < 1 << 16, "{stats:?}");
    Ok(())
}

#[test]
fn frames_end_without_a_call_of_ours() -> Outcome {
    let host = Host::lock();
    let tensor = host.gpu.tensor(&host.buffer(1 << 20), DType::U8, [1 << 20])?;
    let mut batch = host.gpu.batch();
    let x = batch.variable(&vec![1u8; 1 << 20], [1 << 20])?;
    batch.write(x, &tensor)?;
    let program = batch.prepare()?;
    let mut usages = Vec::new();
    for _ in 0..32 {
        program.run(&Arguments::new())?;
        host.wait()?;
        usages.push(host.gpu.restride().memory_usage());
    }
    assert_eq!(usages[0], usages[31]);
    Ok(())
}

#[test]
fn threads_get_their_own_results() -> Outcome {
    let host = Host::lock();
    let mut batch = host.gpu.batch();
    let x = batch.variable(&[0, 0], [2])?;
    let rolled = batch.roll(x, &[1], &[0])?;
    let (rolled, program) = (batch.download(rolled)?, &batch.prepare()?);
    let count = move |thread: i32| -> restride_wgpu::Result<()> {
        for turn in 0..25 {
            let run = program.run(&Arguments::new().variable(x, &[thread, turn]))?;
            assert_eq!(run.wait()?.to_vec::<i32>(rolled)?, [turn, thread]);
            assert!(run.poll()?.is_some());
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || count(thread)));
        threads
            .into_iter()
            .try_for_each(|thread| Ok(thread.join().map_err(|_| "a thread panicked")??))
    })
}
