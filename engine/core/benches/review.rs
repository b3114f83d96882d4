//! Times one thread turning an AdmissionReview's bytes into the response's bytes. `bench/run`
//! compares the result with OPA's.
//!
//! usage: review [--answer] [REVIEW.json]
//!
//! Prints the mean nanoseconds for a review, or with `--answer` the response itself.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use celgate::{Engine, State};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WARM_UP: Duration = Duration::from_millis(100);
/// As long as `opa bench` measures, so that a noisy machine is as unkind to both.
const MEASURE: Duration = Duration::from_secs(1);
const REVIEWS_PER_CLOCK_READING: u32 = 64;

fn main() -> Result<(), Box<dyn Error>> {
    let workload = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench");
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let file = arguments.iter().find(|argument| !argument.starts_with("--"));
    let body = std::fs::read(file.map_or(workload.join("review.json"), Into::into))?;
    let engine = Engine::builder().path(workload.join("policies.yaml")).build()?;
    let state = State::default();
    let review = || Ok(engine.review(black_box(&body), &state)?.to_admission_review());

    if arguments.iter().any(|argument| argument == "--answer") {
        println!("{}", review()?);
    } else {
        mean_time(WARM_UP, review)?;
        println!("{} ns a review", mean_time(MEASURE, review)?.as_nanos());
    }
    Ok(())
}

fn mean_time(
    at_least: Duration,
    review: impl Fn() -> Result<String, Box<dyn Error>>,
) -> Result<Duration, Box<dyn Error>> {
    let (started, mut count) = (Instant::now(), 0);
    while started.elapsed() < at_least {
        for _ in 0..REVIEWS_PER_CLOCK_READING {
            black_box(review()?);
        }
        count += REVIEWS_PER_CLOCK_READING;
    }
    Ok(started.elapsed() / count)
}
