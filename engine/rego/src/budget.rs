//! The memory and the time that the evaluation on this thread has left.
//!
//! A value is charged in full each time that it is built, with the parts that it shares. That also
//! bounds the time that regorus takes to compare or print one, which nothing could interrupt.

use std::cell::Cell;
use std::time::{Instant, SystemTime};

use anyhow::{Result, bail, ensure};
use celgate::internal::RegoErrorKind;
use regorus::Value;

/// What a value takes besides its text, with its share of a B-tree's or a vector's spare room.
pub(crate) const VALUE_BYTES: usize = 48;
/// The smallest node of a B-tree has room for eleven entries.
pub(crate) const NODE_BYTES: usize = 8 * VALUE_BYTES;
/// regorus compares and prints values by recursion.
pub(crate) const MAX_DEPTH: usize = 200;
/// Multiplying takes more than linear time.
const MAX_NUMBER_BITS: u64 = 4096;

#[derive(Clone, Copy)]
struct Budget {
    bytes: usize,
    deadline: Instant,
    now: Option<SystemTime>,
    exceeded: Option<RegoErrorKind>,
}

thread_local! {
    // regorus gives a function nothing but its arguments.
    static BUDGET: Cell<Option<Budget>> = const { Cell::new(None) };
}

/// Runs `evaluate`, and also returns the limit that it exceeded.
pub(crate) fn within<T>(
    bytes: usize,
    deadline: Instant,
    now: Option<SystemTime>,
    evaluate: impl FnOnce() -> T,
) -> (T, Option<RegoErrorKind>) {
    BUDGET.set(Some(Budget { bytes, deadline, now, exceeded: None }));
    (evaluate(), BUDGET.take().and_then(|it| it.exceeded))
}

pub(crate) fn now() -> Option<SystemTime> {
    BUDGET.get()?.now
}

fn left() -> usize {
    BUDGET.get().map_or(0, |it| it.bytes)
}

fn exceed(limit: RegoErrorKind) -> Result<()> {
    BUDGET.set(BUDGET.get().map(|it| Budget {
        bytes: 0,
        exceeded: it.exceeded.or(Some(limit)),
        ..it
    }));
    bail!("a limit was reached")
}

pub(crate) fn check_time() -> Result<()> {
    match BUDGET.get().is_some_and(|it| Instant::now() < it.deadline) {
        true => Ok(()),
        false => exceed(RegoErrorKind::OutOfTime),
    }
}

/// Fails unless `bytes` are left.
pub(crate) fn require(bytes: usize) -> Result<()> {
    if bytes > left() { exceed(RegoErrorKind::OutOfMemory) } else { Ok(()) }
}

pub(crate) fn spend(bytes: usize) -> Result<()> {
    require(bytes)?;
    BUDGET.set(BUDGET.get().map(|it| Budget { bytes: it.bytes - bytes, ..it }));
    Ok(())
}

pub(crate) fn charge(value: Value) -> Result<Value> {
    spend(size(&value)?).map(|()| value)
}

/// Fails as soon as it is over what is left.
pub(crate) fn size(value: &Value) -> Result<usize> {
    fn add(value: &Value, depth: usize, total: &mut usize, limit: usize) -> Result<()> {
        ensure!(depth <= MAX_DEPTH, "a value is nested over {MAX_DEPTH} deep");
        let is_tree = matches!(value, Value::Set(_) | Value::Object(_));
        *total += VALUE_BYTES + if is_tree { NODE_BYTES } else { 0 };
        let mut inner = |member| add(member, depth + 1, total, limit);
        match value {
            Value::Array(items) => items.iter().try_for_each(inner)?,
            Value::Set(items) => items.iter().try_for_each(inner)?,
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, it)| inner(key).and_then(|()| inner(it)))?
            }
            Value::String(text) => *total += text.len(),
            Value::Number(number) if number.as_i64().is_none() => {
                let bits = number.as_big().map_or(0, |it| it.bits());
                ensure!(bits <= MAX_NUMBER_BITS, "a number has over {MAX_NUMBER_BITS} bits");
                *total += bits as usize;
            }
            _ => {}
        }
        if *total > limit { exceed(RegoErrorKind::OutOfMemory) } else { Ok(()) }
    }
    let mut total = 0;
    add(value, 0, &mut total, left()).map(|()| total)
}
