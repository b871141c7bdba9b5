//! Ratios of two times. The two take turns, so that a change in the machine's speed hits both.

use std::time::{Duration, Instant};

use restride::Result;

pub fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// Prints the median ratio over two seconds of turns. In a turn, each side first runs once untimed.
pub fn compare<T>(name: &str, sides: [T; 2], time: impl Fn(&T) -> Result<Duration>) -> Result<()> {
    let (start, mut turns) = (Instant::now(), Vec::new());
    while turns.len() < 21 || start.elapsed() < Duration::from_secs(2) {
        let [over, under] = sides.each_ref().map(|side| time(side).and_then(|_| time(side)));
        let (over, under) = (over?, under?);
        turns.push((over.div_duration_f64(under), over, under));
    }
    turns.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (ratio, over, under) = turns[turns.len() / 2];
    println!("  {name:58} {ratio:7.2}   ({over:.1?} over {under:.1?})");
    Ok(())
}
