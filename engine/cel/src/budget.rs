//! The limits on an evaluation.
//!
//! *Cost* is Kubernetes' measure, counted the same way so that the same rules run out of it. It
//! overlooks some real effort: `a + b` on two `dyn` strings costs 1 at any length, and comparing
//! two objects costs by their top level alone. *Work* and *memory* bound that effort.

use std::cell::Cell;

use crate::error::CANCELLED;
use crate::{Error, Scope, Value};

const COST_PER_EXPRESSION: u64 = 1_000_000;
/// A unit is one element visited or 32 bytes moved.
const MAX_WORK: u64 = 200_000_000;
const LARGE_MEMORY_THRESHOLD: usize = 4 << 20;
const MAX_MEMORY: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
enum Limit {
    Work,
    Memory,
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
            held: Cell::new(0),
            exceeded: Cell::new(None),
        }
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
        if self.running.get() > COST_PER_EXPRESSION || self.exceeded.get().is_some() {
            return Err(self.cancellation());
        }
        Ok(())
    }

    /// Records effort that cost does not cover, in elements visited.
    #[inline]
    pub(crate) fn work(&self, elements: usize) -> Result<(), Error> {
        self.work.set(self.work.get().saturating_add(elements as u64));
        if self.work.get() > MAX_WORK { Err(self.exceed(Limit::Work)) } else { Ok(()) }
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
            Some(Limit::Work) => " (it copies or compares too much data)",
            Some(Limit::Memory) => " (it needs more than 256 MiB of memory)",
        };
        Error::new(format!("{CANCELLED}{detail}"))
    }
}
