//! Times one thread turning an AdmissionReview's bytes into the response's bytes. `bench/run`
//! compares the result with OPA's.
//!
//! usage: review [--answer | --parse-only] [--times=N] [REVIEW.json [POLICIES...]]
//!
//! Prints the mean nanoseconds for a review, or with `--answer` the response itself, on a line for
//! each set of policies. The sets take turns of about a millisecond, so that noise reaches all
//! alike. A fixed number of `--times` suits a profiler that counts instructions.

use std::error::Error;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use celgate::{Engine, State};
use celgate_cel::{Arena, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WARM_UP: Duration = Duration::from_millis(100);
/// As long as `opa bench` measures, so that a noisy machine is as unkind to both.
const MEASURE: Duration = Duration::from_secs(1);
const REVIEWS_PER_TURN: u32 = 64;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let workload = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench");
    let (flags, files): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let flag = |name| flags.iter().find_map(|flag| flag.strip_prefix(name));
    let usual = ["review.json", "policies.yaml"].map(|name| workload.join(name));
    let given = files.iter().map(PathBuf::from);
    let files = Vec::from_iter(given.chain(usual.into_iter().skip(files.len())));

    let body = std::fs::read(&files[0])?;
    let engines = files[1..].iter().map(|policies| Engine::builder().path(policies).build());
    let (engines, state) = (engines.collect::<Result<Vec<_>, _>>()?, State::default());
    let review = |engine: &Engine| {
        engine.review(black_box(&body), &state).map(|decision| decision.to_admission_review())
    };
    if flag("--answer").is_some() {
        for engine in &engines {
            println!("{}", review(engine)?);
        }
        return Ok(());
    }
    let parses_only = flag("--parse-only").is_some();
    let work = |engine: &Engine| {
        if parses_only {
            let arena = Arena::with_capacity(3 * body.len());
            black_box(json::parse(simdutf8::compat::from_utf8(black_box(&body))?, &arena)?);
        } else {
            black_box(review(engine)?);
        }
        Ok(())
    };
    let means = match flag("--times=") {
        Some(times) => mean_times(&engines, times.parse()?, Duration::ZERO, work)?,
        None => mean_times(&engines, REVIEWS_PER_TURN, WARM_UP, work)
            .and_then(|_| mean_times(&engines, REVIEWS_PER_TURN, MEASURE, work))?,
    };
    means.iter().for_each(|mean| println!("{} ns a review", mean.as_nanos()));
    Ok(())
}

#[inline(never)]
fn mean_times(
    engines: &[Engine],
    turn: u32,
    at_least: Duration,
    work: impl Fn(&Engine) -> Outcome,
) -> Outcome<Vec<Duration>> {
    let (mut totals, mut count) = (vec![Duration::ZERO; engines.len()], 0);
    while count == 0 || totals[0] < at_least {
        for (engine, total) in engines.iter().zip(&mut totals) {
            let started = Instant::now();
            (0..turn).try_for_each(|_| work(engine))?;
            *total += started.elapsed();
        }
        count += turn.max(1);
    }
    Ok(totals.into_iter().map(|total| total / count).collect())
}
