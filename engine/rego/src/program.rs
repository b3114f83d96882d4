//! A policy that regorus has prepared, and its evaluation.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Context, bail};
use celgate::internal::{RegoCall, RegoError, RegoErrorKind, RegoProgram, RegoRead};
use regorus::utils::limits::ExecutionTimerConfig;
use regorus::value::Object;
use regorus::{Engine, Value};

use crate::budget;
use crate::error::{self, FILE};
use crate::parse::ANY_LENGTH;
use crate::print::{INPUT, INVENTORY, Printed};
use crate::tree::{Place, SUFFIX};
use crate::value::from_cel;

/// regorus reads the clock after this many steps. One step may compare two large values.
const CHECK_INTERVAL: NonZeroU32 = NonZeroU32::new(8).unwrap();

pub(crate) struct Program {
    /// Each evaluation clones it, since a `CompiledPolicy` has neither `with` nor a timer.
    engine: Engine,
    entry: String,
    places: Vec<Place>,
    reads: Vec<RegoRead>,
    reads_clock: bool,
}

/// Runs `work` with the stack that regorus needs at its deepest, and makes an error of a panic.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T, RegoError>) -> Result<T, RegoError> {
    const STACK: usize = if cfg!(debug_assertions) { 6 << 20 } else { 1 << 20 };
    let outcome = stacker::maybe_grow(STACK, 2 * STACK, || catch_unwind(AssertUnwindSafe(work)));
    outcome.unwrap_or_else(|_| {
        let message = "the interpreter failed".to_owned();
        Err(RegoError { kind: RegoErrorKind::Invalid, place: None, message })
    })
}

impl Program {
    pub(crate) fn new(printed: Printed, reads: Vec<RegoRead>) -> Result<Self, RegoError> {
        let Printed { text, entry, places, builtins } = printed;
        let reads_clock = builtins.values().any(|it| it.name == "time.now_ns");
        let mut engine = Engine::new();
        engine.set_rego_v0(true);
        engine.set_strict_builtin_errors(true);
        engine.set_policy_length_config(ANY_LENGTH);
        let prepare = || {
            builtins.into_values().try_for_each(|builtin| builtin.add_to(&mut engine))?;
            engine.add_policy(FILE.to_owned(), text)?;
            engine.compile_with_entrypoint(&entry.as_str().into())
        };
        match prepare() {
            Ok(_) => Ok(Program { engine, entry, places, reads, reads_clock }),
            Err(error) => {
                let error = located(&error, &places);
                Err(RegoError { message: without_suffixes(&error.message), ..error })
            }
        }
    }

    fn evaluate(&self, call: &RegoCall<'_>) -> anyhow::Result<Vec<String>> {
        let input = (INPUT.into(), from_cel(call.input, 0)?);
        let inventory = (INVENTORY.into(), from_cel(call.inventory, 0)?);
        let mut engine = self.engine.clone();
        engine.set_input(Object::from_iter([input, inventory]).into());
        let limit = call.deadline.saturating_duration_since(Instant::now());
        engine.set_execution_timer_config(ExecutionTimerConfig {
            limit,
            check_interval: CHECK_INTERVAL,
        });
        match &engine.eval_rule(self.entry.clone())? {
            Value::Set(members) => messages(members.iter_sorted()),
            // `violation[member] if { … }` makes an object.
            Value::Object(members) => messages(members.keys_sorted()),
            Value::Undefined => Ok(Vec::new()),
            _ => bail!("`violation` is not a set"),
        }
    }
}

impl RegoProgram for Program {
    fn reads(&self) -> &[RegoRead] {
        &self.reads
    }

    fn violations(&self, call: &RegoCall<'_>) -> Result<Vec<String>, RegoError> {
        guarded(|| {
            let now = self.reads_clock.then(call.now);
            let (outcome, exceeded) =
                budget::within(call.max_bytes, call.deadline, now, || self.evaluate(call));
            let error = match (outcome, exceeded) {
                (Ok(messages), None) => return Ok(messages),
                (outcome, _) => {
                    located(&outcome.err().unwrap_or(anyhow::anyhow!("")), &self.places)
                }
            };
            let is_late = Instant::now() >= call.deadline;
            let (kind, message) = match exceeded.or(is_late.then_some(RegoErrorKind::OutOfTime)) {
                Some(kind @ RegoErrorKind::OutOfTime) => (kind, "it ran out of time".to_owned()),
                Some(kind) => (kind, format!("its values take over {} MiB", call.max_bytes >> 20)),
                None => return Err(error),
            };
            Err(RegoError { kind, message, ..error })
        })
    }
}

/// Members that differ in neither `msg` nor `details` are one violation.
fn messages<'v>(members: impl Iterator<Item = &'v Value>) -> anyhow::Result<Vec<String>> {
    let each = members.map(|member| {
        let message =
            member["msg"].as_string().ok().context("a violation has no string as `msg`")?;
        Ok((message, &member["details"]))
    });
    let distinct = each.collect::<anyhow::Result<BTreeSet<_>>>()?;
    Ok(distinct.into_iter().map(|(message, _)| message.to_string()).collect())
}

fn located(error: &anyhow::Error, places: &[Place]) -> RegoError {
    let (line, message) = error::split(error);
    let place = line.and_then(|line| places.get(line.checked_sub(1)?).copied());
    RegoError { kind: RegoErrorKind::Invalid, place, message }
}

/// Gives the names in `message` as they were written.
fn without_suffixes(message: &str) -> String {
    let mut parts = message.split(SUFFIX);
    let first = parts.next().into_iter();
    first.chain(parts.map(|it| it.trim_start_matches(|it: char| it.is_ascii_digit()))).collect()
}
