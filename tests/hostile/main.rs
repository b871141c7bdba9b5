//! Numbers at the edges of their types. It is a small program of its own, so that it is cheap to build
//! for release too.

#![allow(unsafe_code, reason = "the test brings a Vulkan driver")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod batches;
#[path = "../device/seeds.rs"]
mod seeds;
#[path = "../strict_driver/mod.rs"]
mod strict_driver;

#[test]
fn hostile_numbers_are_refused_or_stay_inside_their_tensors() {
    let mut contexts = batches::Contexts::default();
    let mut attempt = |seed| {
        let mut bytes = [0; 2000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        println!("seed {seed}");
        contexts.attempt(&bytes)
    };
    let seeds = seeds::seeds();
    let mut unseen = Vec::from_iter(restride::schema::OPS.iter().map(|op| op.name));
    unseen.extend(batches::UNLISTED.iter().map(|op| op.0));
    let mut outcomes = Vec::new();
    // With few seeds, it may take more to have each op accepted.
    for seed in 10 * seeds.start..10 * seeds.end + 4000 {
        if seed >= 10 * seeds.end && unseen.is_empty() {
            break;
        }
        let outcome = attempt(seed);
        unseen.retain(|op| !outcome.ops.contains(op));
        outcomes.push(outcome);
    }
    assert_eq!(unseen, [""; 0]);
    let sum = |part: fn(&batches::Outcome) -> usize| outcomes.iter().map(part).sum::<usize>();
    let [accepted, refused, ran] =
        [sum(|it| it.accepted), sum(|it| it.refused), sum(|it| it.ran.into())];
    assert!(
        accepted.min(refused).min(2 * ran) > outcomes.len() / 2,
        "{accepted}, {refused}, {ran}"
    );
}
