//! Times one thread turning an AdmissionReview's bytes into the response's bytes. `bench/run`
//! compares the result with OPA's.
//!
//! usage: review [--answer | --parse-only] [--times=N] [REVIEW.json [POLICIES]]
//!
//! Prints the mean nanoseconds for a review, or with `--answer` the response itself. A fixed
//! number of `--times` suits a profiler that counts instructions.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use celgate::{Engine, State};
use celgate_cel::{Arena, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WARM_UP: Duration = Duration::from_millis(100);
/// As long as `opa bench` measures, so that a noisy machine is as unkind to both.
const MEASURE: Duration = Duration::from_secs(1);
const REVIEWS_PER_CLOCK_READING: u32 = 64;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let workload = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench");
    let (flags, files): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let flag = |name| flags.iter().find_map(|flag| flag.strip_prefix(name));
    let file = |index: usize, usual| files.get(index).map_or(workload.join(usual), Into::into);

    let body = std::fs::read(file(0, "review.json"))?;
    let engine = Engine::builder().path(file(1, "policies.yaml")).build()?;
    let state = State::default();
    let review = || engine.review(black_box(&body), &state).map(|it| it.to_admission_review());
    if flag("--answer").is_some() {
        println!("{}", review()?);
        return Ok(());
    }
    let parses_only = flag("--parse-only").is_some();
    let work = || {
        if parses_only {
            let arena = Arena::with_capacity(3 * body.len());
            black_box(json::parse(str::from_utf8(black_box(&body))?, &arena)?);
        } else {
            black_box(review()?);
        }
        Ok(())
    };
    let mean = match flag("--times=") {
        Some(times) => mean_time(times.parse()?, Duration::ZERO, work)?,
        None => mean_time(REVIEWS_PER_CLOCK_READING, WARM_UP, work)
            .and_then(|_| mean_time(REVIEWS_PER_CLOCK_READING, MEASURE, work))?,
    };
    println!("{} ns a review", mean.as_nanos());
    Ok(())
}

#[inline(never)]
fn mean_time(batch: u32, at_least: Duration, work: impl Fn() -> Outcome) -> Outcome<Duration> {
    let (started, mut count) = (Instant::now(), 0);
    loop {
        (0..batch).try_for_each(|_| work())?;
        count += batch;
        if started.elapsed() >= at_least {
            return Ok(started.elapsed() / count.max(1));
        }
    }
}
