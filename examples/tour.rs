//! A short tour of the five core ops: a small result of each, and its speed on a large tensor.

use std::time::Instant;

use restride::{Batch, Context, Reduce, Result, Tensor, Value};

/// An op on a square matrix, with some of its row numbers and as many rows of updates.
type Op = fn(&mut Batch, &Operands) -> Result<Value>;

struct Operands {
    x: Tensor,
    rows: Tensor,
    updates: Tensor,
}

impl Operands {
    fn new(gpu: &Context, side: usize) -> Result<Self> {
        let values: Vec<f32> = (1..=side * side).map(|value| value as f32).collect();
        let rows: Vec<i32> = (0..side as i32).rev().step_by(2).collect();
        Ok(Self {
            x: gpu.upload(&values, [side, side])?,
            rows: gpu.upload(&rows, [rows.len(), 1])?,
            updates: gpu.upload(&vec![-1f32; rows.len() * side], [rows.len(), side])?,
        })
    }
}

const OPS: [(&str, Op); 5] = [
    ("slice from [1, 1]", |batch, on| batch.slice(&on.x, &[1, 1], &[-1, -1])),
    ("pad a column of 0", |batch, on| batch.pad(&on.x, &[(0, 0), (1, 0)], 0.0)),
    ("reshape to one row", |batch, on| batch.reshape(&on.x, &[1, -1])),
    ("gather_nd rows", |batch, on| batch.gather_nd(&on.x, &on.rows)),
    ("scatter_nd rows", |batch, on| {
        batch.scatter_nd(&on.x, &on.rows, &on.updates, Reduce::Replace)
    }),
];

fn run(gpu: &Context, op: Op, operands: &Operands) -> Result<Tensor> {
    let mut batch = gpu.batch();
    let value = op(&mut batch, operands)?;
    let output = batch.output(value)?;
    batch.submit()?.wait()?;
    Ok(output)
}

fn tour() -> Result<()> {
    const RUNS: u32 = 10;
    let gpu = Context::new()?;
    println!("device: {} ({})", gpu.device().name, gpu.device().kind);
    println!("x = [[1, 2, 3], [4, 5, 6], [7, 8, 9]], rows = [2, 0], updates = -1");
    println!("speeds are of output, with x at 2048 x 2048\n");

    let (small, large) = (Operands::new(&gpu, 3)?, Operands::new(&gpu, 2048)?);
    for (name, op) in OPS {
        let y = run(&gpu, op, &small)?;
        let values: Vec<i32> = y.to_vec::<f32>()?.into_iter().map(|value| value as i32).collect();
        // The first run compiles and allocates.
        let bytes = 4 * run(&gpu, op, &large)?.shape().iter().product::<usize>();
        let start = Instant::now();
        (0..RUNS).try_for_each(|_| run(&gpu, op, &large).map(drop))?;
        let speed = bytes as f64 / (start.elapsed() / RUNS).as_secs_f64() / 1e9;
        println!(
            "{name:<19}{speed:>7.1} GB/s  {:?}",
            values.chunks(y.shape()[1]).collect::<Vec<_>>()
        );
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    tour().inspect_err(|error| eprintln!("{error}")).map_or(1, |()| 0).into()
}
