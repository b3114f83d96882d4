//! `all`, `exists`, `map`, `filter` and their relatives.

use bumpalo::Bump;

use super::prefetch::{self, Prefetch};
use super::{Frame, Outcome, Step, lower, lower_uncharged};
use crate::tree::{Kind, Loop, LoopKind};
use crate::{Error, Map, Value};

/// An arena frees nothing, so past this size each test in a loop gets a scratch arena instead.
/// That lets a long loop over large temporary values finish, as it does under a garbage collector.
const SCRATCH_ARENA_THRESHOLD: usize = 1 << 20;

/// A list or map to loop over.
#[derive(Clone, Copy)]
pub(crate) enum Range<'a> {
    List(&'a [Value<'a>]),
    Map(&'a [(Value<'a>, Value<'a>)]),
}

impl<'a> Range<'a> {
    #[inline]
    pub(crate) fn of(value: Value<'a>) -> Result<Self, Error> {
        match value {
            Value::List(items) => Ok(Range::List(items)),
            Value::Map(map) => Ok(Range::Map(map.entries())),
            _ => Err(value.type_error(format!(
                "expected a list or a map to loop over, got {}",
                value.type_name()
            ))),
        }
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Range::List(items) => items.len(),
            Range::Map(entries) => entries.len(),
        }
    }

    /// The index or key at `position`, and the value there.
    #[inline]
    pub(crate) fn entry(self, position: usize) -> (Value<'a>, Value<'a>) {
        match self {
            Range::List(items) => (Value::Int(position as i64), items[position]),
            Range::Map(entries) => entries[position],
        }
    }
}

/// What a loop that builds a list or map has gathered so far.
#[derive(Default)]
struct Accumulator<'a> {
    items: Vec<Value<'a>>,
    entries: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> Accumulator<'a> {
    fn add(
        &mut self,
        kind: LoopKind,
        frame: &Frame<'a>,
        key: Value<'a>,
        value: Value<'a>,
    ) -> Result<(), Error> {
        match (kind, value) {
            (LoopKind::Map, _) => self.entries.push((key, value)),
            (LoopKind::Entries, Value::Map(map)) => {
                frame.reserve_list(2 * (self.entries.len() + map.entries().len()))?;
                self.entries.extend(map.entries());
            }
            (LoopKind::Entries, _) => return value.known().and(Err(Error::NO_OVERLOAD)),
            _ => self.items.push(value),
        }
        Ok(())
    }

    fn finish(self, kind: LoopKind, frame: &Frame<'a>) -> Outcome<'a> {
        if kind == LoopKind::List {
            return frame.list(&self.items);
        }
        frame.reserve_list(2 * self.entries.len())?;
        let map = Map::new(frame.arena, &self.entries);
        match map.entries().len() == self.entries.len() {
            true => Ok(Value::Map(map)),
            false => Err(repeated_key()),
        }
    }
}

pub(crate) fn repeated_key() -> Error {
    Error::new("insert failed: a key already exists")
}

#[inline]
pub(crate) fn truth(outcome: Outcome<'_>) -> Result<bool, Error> {
    match outcome? {
        Value::Bool(value) => Ok(value),
        other => Err(not_a_bool(other)),
    }
}

#[cold]
fn not_a_bool(value: Value<'_>) -> Error {
    value.type_error(format!("no such overload: expected a bool, got {}", value.type_name()))
}

/// The part that all loops share.
struct Header {
    range: Step,
    first: usize,
    second: Option<usize>,
    prefetch: Prefetch,
}

impl Header {
    /// Sets the loop's variables, and stops a loop that is over its budget.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter<'a>(
        &self,
        frame: &mut Frame<'a>,
        range: Range<'a>,
        position: usize,
    ) -> Result<(), Error> {
        if let Range::List(items) = range
            && items.len() >= prefetch::MIN_LENGTH
        {
            self.prefetch.before(items, position);
        }
        let (key, value) = range.entry(position);
        frame.locals[self.first] = match (self.second, range) {
            (None, Range::List(_)) => value,
            _ => key,
        };
        if let Some(second) = self.second {
            frame.locals[second] = value;
        }
        // An iteration may be free of cost, as in `filter(x, false)`.
        frame.budget.work(4)?;
        frame.budget.check()
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn test(
    condition: &Step,
    frame: &mut Frame<'_>,
    scratch: &mut Option<Bump>,
) -> Result<bool, Error> {
    if frame.arena.allocated_bytes() < SCRATCH_ARENA_THRESHOLD {
        truth(condition(frame))
    } else {
        test_on_scratch(condition, frame, scratch.get_or_insert_default())
    }
}

#[cold]
fn test_on_scratch(condition: &Step, frame: &Frame<'_>, scratch: &mut Bump) -> Result<bool, Error> {
    frame.reserve(0)?;
    scratch.reset();
    truth(condition(&mut frame.on(scratch)))
}

pub(super) fn lower_loop(each: &Loop) -> Step {
    let header = Header {
        range: lower(&each.range),
        first: each.first,
        second: each.second,
        prefetch: Prefetch::of(each),
    };
    match each.kind {
        LoopKind::All => quantify(header, lower(&each.body), false),
        LoopKind::Exists => quantify(header, lower(&each.body), true),
        LoopKind::ExistsOne => exactly_one(header, lower(&each.body)),
        kind => {
            let filter = each.filter.as_ref().map(lower);
            // cel-go appends with `result + [x]`, or inserts with `insert(result, key, x)`.
            let (body, turn_cost) = match (kind, &each.body.kind) {
                (LoopKind::List, Kind::Constant { .. }) => (lower_uncharged(&each.body), 2),
                (LoopKind::List, _) => (lower(&each.body), 12),
                (LoopKind::Map, _) => (lower(&each.body), 3),
                _ => (lower(&each.body), 2),
            };
            build(header, kind, filter, body, turn_cost)
        }
    }
}

/// `exists` if `decided_by` is true, else `all`. A deciding element wins over errors in others.
fn quantify(header: Header, body: Step, decided_by: bool) -> Step {
    let condition_cost = 2 + u64::from(decided_by);
    Box::new(move |frame| {
        let range = Range::of((header.range)(frame)?)?;
        let mut first_error = None;
        let mut scratch = None;
        frame.budget.add(1);
        for position in 0..range.len() {
            header.enter(frame, range, position)?;
            frame.budget.add(condition_cost + 1);
            match test(&body, frame, &mut scratch) {
                Ok(value) if value == decided_by => {
                    frame.budget.add(if position + 1 < range.len() { condition_cost } else { 0 });
                    return Ok(Value::Bool(decided_by));
                }
                Ok(_) => {}
                Err(error) => first_error = Some(error.after(first_error)),
            }
        }
        first_error.map_or(Ok(Value::Bool(!decided_by)), Err)
    })
}

fn exactly_one(header: Header, body: Step) -> Step {
    Box::new(move |frame| {
        let range = Range::of((header.range)(frame)?)?;
        let mut count = 0;
        let mut scratch = None;
        for position in 0..range.len() {
            header.enter(frame, range, position)?;
            count += u64::from(test(&body, frame, &mut scratch)?);
        }
        frame.budget.add(2 * count + 2);
        Ok(Value::Bool(count == 1))
    })
}

fn build(header: Header, kind: LoopKind, filter: Option<Step>, body: Step, turn_cost: u64) -> Step {
    Box::new(move |frame| {
        let range = Range::of((header.range)(frame)?)?;
        let mut gathered = Accumulator::default();
        let mut scratch = None;
        frame.budget.add(1);
        for position in 0..range.len() {
            header.enter(frame, range, position)?;
            if let Some(filter) = &filter
                && !test(filter, frame, &mut scratch)?
            {
                continue;
            }
            frame.budget.add(turn_cost);
            frame.reserve(0)?;
            let value = body(frame)?;
            gathered.add(kind, frame, range.entry(position).0, value)?;
        }
        gathered.finish(kind, frame)
    })
}
