//! Times a plugin's checks in the sandbox and natively. `bench/run` builds the module and
//! judges the result.
//!
//! usage: call MODULE.wasm
//!
//! A check in another language is compared with the native one called `typed`.
//!
//! Prints a line a check: its name, and the calls a second in the sandbox on one thread and on two,
//! and natively on one and on two. The four take short turns, so that noise reaches all alike.

#[path = "../../../bench/guest/src/lib.rs"]
mod guest;

use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use celgate::{PluginHost, PluginLoader, PluginSource, PluginSpec};
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const REVIEW: &str = include_str!("../../../bench/review.json");
const SETTINGS: &str = r#"{"registry": "elsewhere.example/"}"#;
const TURN: Duration = Duration::from_millis(200);
const ROUNDS: u32 = 25;

/// Makes one call, and returns whether it succeeded.
type Call<'a> = &'a (dyn Fn() -> bool + Sync);

struct Host;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|text| text != "--bench"));
    let [module] = arguments.as_slice() else {
        println!("run `bench/run plugins`, which builds the module that this needs");
        return Ok(());
    };
    let request = serde_json::from_str::<HashMap<&str, &RawValue>>(REVIEW)?["request"].get();
    let spec = PluginSpec::new("bench", PluginSource::File(module.into()));
    let plugin = celgate_wasm::Loader::new().load(&spec)?;
    for check in plugin.checks() {
        let sandboxed = || plugin.check(check, black_box(request), SETTINGS, &Host);
        let own = if check == "untyped" { "untyped" } else { "typed" };
        let native = || guest::plugin().run_check(own, black_box(request), SETTINGS);

        let expected: Value = serde_json::from_str(&native().map_err(|error| error.to_string())?)?;
        let found = Vec::from_iter(sandboxed()?.into_iter().map(|finding| {
            json!({"message": finding.message, "path": finding.path, "sensitive": finding.sensitive})
        }));
        if found.is_empty() || expected["findings"] != json!(found) {
            return Err(format!("{check} finds {found:?}, but natively {expected}").into());
        }
        let (sandboxed, native) = (|| sandboxed().is_ok(), || native().is_ok());
        let sides: [(usize, Call<'_>); 4] =
            [(1, &sandboxed), (2, &sandboxed), (1, &native), (2, &native)];
        let mut rates = [0.0; 4];
        for _ in 0..ROUNDS {
            for (rate, (threads, call)) in rates.iter_mut().zip(sides) {
                *rate += calls_a_second(threads, call)? / f64::from(ROUNDS);
            }
        }
        println!("{check} {}", rates.map(|rate| format!("{rate:.0}")).join(" "));
    }
    Ok(())
}

/// What the threads finish between them in one turn.
fn calls_a_second(threads: usize, call: Call<'_>) -> Result<f64, &'static str> {
    let started = Instant::now();
    let count_calls = || {
        let mut count = 0;
        while started.elapsed() < TURN {
            count += call().then_some(1)?;
        }
        Some(count)
    };
    let total: Option<u32> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(count_calls)));
        workers.into_iter().map(|worker| worker.join().ok()?).sum()
    });
    Ok(f64::from(total.ok_or("a call failed")?) / started.elapsed().as_secs_f64())
}

impl PluginHost for Host {
    fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_secs(10)
    }

    fn get(&self, _: &str, _: &str, _: &str, _: &str) -> Result<Option<String>, String> {
        Err("the benchmark has no cluster".to_owned())
    }

    fn list(&self, _: &str, _: &str, _: &str) -> Result<String, String> {
        Err("the benchmark has no cluster".to_owned())
    }

    fn handles_secret(&self) -> bool {
        false
    }
}
