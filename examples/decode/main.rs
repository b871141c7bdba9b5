//! Generates text with distilgpt2, as a serving engine would, and checks every logit against the CPU.
//!
//!     cargo run --release --example decode -- model.safetensors [TOKENS]
//!
//! Three prompts start at different steps, and a fourth sequence is forked from the first. One program runs every step,
//! and is recorded once. Keys and values lie in a paged Q8_0 cache, and sampled tokens stay on the device until the end.
//! To print text rather than numbers, it needs the model's `vocab.json` beside the weights.

mod decoder;
mod kernels;
mod reference;
mod scheduler;
mod vocabulary;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::ExitCode;

use cpu_time::ThreadTime;
use restride::{Context, Submission};
use safetensors::SafeTensors;

use decoder::Decoder;
use reference::Reference;
use scheduler::{PROMPTS, Scheduler, Step};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LAYERS: usize = 6;
const HEADS: usize = 12;
const WIDTH: usize = 768;
const VOCABULARY: usize = 50_257;
const SEQUENCES: usize = 4;
const MAX_TOKENS: usize = 128;
/// Of a logit. The two sides add in different orders, so now and then they round a cached value differently.
const TOLERANCE: f32 = 0.1;

fn decode() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let path =
        PathBuf::from(arguments.next().ok_or("give the path of distilgpt2's model.safetensors")?);
    let new_tokens = arguments.next().map_or(Ok(16), |count| count.to_string_lossy().parse())?;
    if !(3..=100).contains(&new_tokens) {
        return Err("give from 3 to 100 tokens".into());
    }
    let file = std::fs::read(&path)?;
    let (weights, gpu) = (SafeTensors::deserialize(&file)?, Context::new()?);
    let decoder = Decoder::new(&gpu, &weights)?;
    let (stats, pipelines) = (decoder.program.stats(), gpu.pipeline_count());
    println!("device: {} ({})", gpu.device().name, gpu.device().kind);
    println!(
        "a step: {} dispatches, {} KiB of scratch\n",
        stats.dispatches,
        stats.scratch_bytes >> 10
    );

    // The host stays two steps ahead of the device. Only the check needs the logits.
    let (mut in_flight, mut finished) = (VecDeque::<(Step, Submission)>::new(), Vec::new());
    let (mut steps, mut host_times) = (Scheduler::new(new_tokens).peekable(), Vec::new());
    while steps.peek().is_some() || !in_flight.is_empty() {
        if let Some(step) = steps.next_if(|_| in_flight.len() < 2) {
            let start = ThreadTime::now();
            let run = decoder.start(&step)?;
            host_times.push(start.elapsed());
            in_flight.push_back((step, run));
        } else if let Some((step, run)) = in_flight.pop_front() {
            finished.push((step, run.to_vec::<f32>(decoder.logits)?));
        }
    }
    if gpu.pipeline_count() != pipelines {
        return Err("a step compiled a pipeline".into());
    }

    let tokens = decoder.tokens.to_vec::<i32>()?;
    let (mut reference, mut worst, mut lengths) = (Reference::new(&weights)?, 0f32, [0; SEQUENCES]);
    for (step, logits) in &finished {
        step.fork.iter().for_each(|fork| reference.fork(fork.parent, fork.child));
        for (row, logits) in step.rows.iter().zip(logits.chunks(VOCABULARY)) {
            let token = tokens[row.sequence * MAX_TOKENS + row.position];
            let expected = reference.logits(row.sequence, token as usize);
            let errors =
                logits.iter().zip(expected).map(|(found, expected)| (found - expected).abs());
            worst = errors.chain([worst]).max_by(f32::total_cmp).unwrap_or(worst);
            lengths[row.sequence] = row.position + 2;
        }
    }
    let words = vocabulary::read(&path.with_file_name("vocab.json"))?;
    for (sequence, tokens) in tokens.chunks(MAX_TOKENS).enumerate() {
        let name = if sequence < PROMPTS.len() { sequence.to_string() } else { "fork of 0".into() };
        println!("{name:>9}: {:?}", vocabulary::text(&words, &tokens[..lengths[sequence]]));
    }
    host_times.sort();
    println!(
        "\n{} steps; the host's time for a token: {:.1?} (median)",
        finished.len(),
        host_times[finished.len() / 2]
    );
    println!("the logits differ from the CPU's by at most {worst:.4}");
    if worst <= TOLERANCE { Ok(()) } else { Err(format!("that is more than {TOLERANCE}").into()) }
}

fn main() -> ExitCode {
    decode().inspect_err(|error| eprintln!("{error}")).map_or(1, |()| 0).into()
}
