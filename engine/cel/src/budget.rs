//! The limits on an evaluation.
//!
//! *Cost* is Kubernetes' measure, counted the same way so that the same rules run out of it. It
//! overlooks some real effort: `a + b` on two `dyn` strings costs 1 at any length, and comparing
//! two objects costs by their top level alone. *Work* and *memory* bound that effort.

use std::cell::Cell;
use std::time::Instant;

use crate::error::{CANCELLED, PAST_DEADLINE};
use crate::{Error, Scope, Value};

const COST_PER_EXPRESSION: u64 = 1_000_000;
/// A unit is one element visited or 32 bytes moved.
const MAX_WORK: u64 = 200_000_000;
const LARGE_MEMORY_THRESHOLD: usize = 4 << 20;
const MAX_MEMORY: usize = 256 << 20;
/// The cost and the work between two readings of the clock, a few milliseconds of each. A rule that
/// needs less always finishes, so a slow lookup in one policy cannot stop the next.
const COST_PER_CLOCK_READ: u64 = 100_000;
const WORK_PER_CLOCK_READ: u64 = 2_000_000;

#[derive(Clone, Copy, Debug)]
enum Limit {
    Work,
    Memory,
    Deadline,
}

/// What a group of expressions may spend together, and what they have spent.
#[derive(Debug)]
pub struct Budget {
    total: u64,
    /// The most that one expression takes from the total.
    max_charge: u64,
    spent: Cell<u64>,
    /// The cost of the expression that is running.
    running: Cell<u64>,
    work: Cell<u64>,
    deadline: Option<Instant>,
    /// The total cost at which to read the clock next.
    next_clock_read: Cell<u64>,
    /// The `running` cost and the `work` past which a limit may have been reached.
    cost_checkpoint: Cell<u64>,
    work_checkpoint: Cell<u64>,
    /// Memory that is in use outside the running expression's arenas.
    held: Cell<usize>,
    exceeded: Cell<Option<Limit>>,
}

impl Budget {
    /// A budget of `total` cost. Each expression is also held to 1,000,000.
    pub fn new(total: u64) -> Self {
        let zero = || Cell::new(0);
        Budget {
            total,
            max_charge: COST_PER_EXPRESSION + 1,
            spent: zero(),
            running: zero(),
            work: zero(),
            deadline: None,
            next_clock_read: Cell::new(u64::MAX),
            cost_checkpoint: Cell::new(COST_PER_EXPRESSION),
            work_checkpoint: Cell::new(MAX_WORK),
            held: Cell::new(0),
            exceeded: Cell::new(None),
        }
    }

    /// Also cancels an expression that is still running a few milliseconds after `deadline`.
    pub fn with_deadline(self, deadline: Instant) -> Self {
        self.next_clock_read.set(COST_PER_CLOCK_READ);
        self.work_checkpoint.set(WORK_PER_CLOCK_READ);
        Budget { deadline: Some(deadline), ..self }
    }

    /// Counts the whole cost of a call that takes an expression past its limit, as kube-apiserver
    /// does. One such call can then use up the total.
    #[doc(hidden)]
    pub fn counting_overshoot(self) -> Self {
        Budget { max_charge: u64::MAX, ..self }
    }

    /// The cost of the expressions that have finished.
    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    /// Whether those expressions cost more than the total.
    pub fn is_exhausted(&self) -> bool {
        self.spent.get() > self.total
    }

    /// Runs one expression. Exceeding a limit overrides its result, so `|| true` cannot hide it.
    #[inline]
    pub(crate) fn expression<T>(&self, run: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        if self.is_exhausted() {
            return Err(self.cancellation());
        }
        let outer = self.running.replace(0);
        self.set_cost_checkpoint();
        let result = run();
        let result = self.check().and(result);
        let cost = self.running.replace(outer).min(self.max_charge);
        self.spent.set(self.spent.get().saturating_add(cost));
        result
    }

    /// Adds a small cost. The limit is checked at each iteration of a loop and at the end.
    #[inline]
    pub(crate) fn add(&self, cost: u64) {
        self.running.set(self.running.get().saturating_add(cost));
    }

    /// Adds a cost that may be large, before the effort that it stands for.
    #[inline]
    pub(crate) fn charge(&self, cost: u64) -> Result<(), Error> {
        self.add(cost);
        self.check()
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.running.get() > self.cost_checkpoint.get() || self.exceeded.get().is_some() {
            return self.at_cost_checkpoint();
        }
        Ok(())
    }

    #[inline]
    fn set_cost_checkpoint(&self) {
        let until_clock_read = self.next_clock_read.get().saturating_sub(self.spent.get());
        self.cost_checkpoint.set(until_clock_read.min(COST_PER_EXPRESSION));
    }

    #[cold]
    fn at_cost_checkpoint(&self) -> Result<(), Error> {
        if self.running.get() > COST_PER_EXPRESSION || self.exceeded.get().is_some() {
            return Err(self.cancellation());
        }
        let cost = self.spent.get().saturating_add(self.running.get());
        self.next_clock_read.set(cost.saturating_add(COST_PER_CLOCK_READ));
        self.set_cost_checkpoint();
        self.check_deadline()
    }

    #[cold]
    fn at_work_checkpoint(&self) -> Result<(), Error> {
        if self.work.get() > MAX_WORK {
            return Err(self.exceed(Limit::Work));
        }
        self.check_deadline()?;
        self.work_checkpoint.set((self.work.get() + WORK_PER_CLOCK_READ).min(MAX_WORK));
        Ok(())
    }

    fn check_deadline(&self) -> Result<(), Error> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_late { Err(self.exceed(Limit::Deadline)) } else { Ok(()) }
    }

    /// Records effort that cost does not cover, in elements visited.
    #[inline]
    pub(crate) fn work(&self, elements: usize) -> Result<(), Error> {
        self.work.set(self.work.get().saturating_add(elements as u64));
        if self.work.get() > self.work_checkpoint.get() {
            self.at_work_checkpoint()
        } else {
            Ok(())
        }
    }

    /// Records effort that cost does not cover, in bytes scanned or copied.
    #[inline]
    pub(crate) fn work_on_bytes(&self, bytes: usize) -> Result<(), Error> {
        self.work(bytes / 32)
    }

    /// Records a search in a map, which may compare the key with a few others of its length.
    #[inline]
    pub(crate) fn work_on_key(&self, key: &Value<'_>) -> Result<(), Error> {
        self.work(key.as_str().map_or(0, str::len) / 8)
    }

    /// Counts `bytes` in every later check of memory.
    pub(crate) fn hold(&self, bytes: usize) {
        self.held.set(self.held.get().saturating_add(bytes));
    }

    /// Checks that the expression may use `bytes` of memory in all.
    #[inline]
    pub(crate) fn check_memory(&self, bytes: usize, scope: &dyn Scope) -> Result<(), Error> {
        let bytes = bytes.saturating_add(self.held.get());
        if bytes > MAX_MEMORY {
            return Err(self.exceed(Limit::Memory));
        } else if bytes > LARGE_MEMORY_THRESHOLD {
            scope.make_room();
        }
        Ok(())
    }

    #[cold]
    fn exceed(&self, limit: Limit) -> Error {
        self.exceeded.set(self.exceeded.get().or(Some(limit)));
        self.cancellation()
    }

    #[cold]
    fn cancellation(&self) -> Error {
        let detail = match self.exceeded.get() {
            None => "",
            Some(Limit::Deadline) => return Error::new(PAST_DEADLINE),
            Some(Limit::Work) => " (it copies or compares too much data)",
            Some(Limit::Memory) => " (it needs more than 256 MiB of memory)",
        };
        Error::new(format!("{CANCELLED}{detail}"))
    }
}
