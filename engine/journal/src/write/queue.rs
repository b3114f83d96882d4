//! Between the reviews and the writer. It never makes a review wait: what does not fit is lost.
//!
//! Every time is taken under one lock, and is later than the one before. So a batch's own time is
//! a watermark: whatever is earlier is in that batch or a previous one.

use std::mem::take;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::encode::Pending;
use crate::format::Rule;
use crate::{Cause, Gap, Time};

pub(super) enum Item {
    Begin,
    Registered(Vec<Rule>),
    Request(Pending),
}

/// One gap for each cause.
#[derive(Default)]
pub(super) struct Losses(pub(super) Vec<Gap>);

pub(super) struct Batch {
    pub(super) items: Vec<(Time, Item)>,
    pub(super) losses: Losses,
    /// `None` until the webhook has begun to serve.
    pub(super) watermark: Option<Time>,
    pub(super) is_last: bool,
}

pub(super) struct Queue {
    most_bytes: usize,
    state: Mutex<State>,
    filled: Condvar,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    items: Vec<(Time, Item)>,
    bytes: usize,
    losses: Losses,
    latest: Time,
    has_begun: bool,
    is_awaited: bool,
    is_closed: bool,
    is_finished: bool,
}

impl Losses {
    pub(super) fn add(&mut self, gap: Gap) {
        match self.0.iter_mut().find(|earlier| earlier.cause == gap.cause) {
            Some(earlier) => earlier.absorb(&gap),
            None => self.0.push(gap),
        }
    }
}

impl State {
    fn stamp(&mut self) -> Time {
        self.latest = Time::now().max(self.latest.plus(Time::TICK));
        self.latest
    }

    fn push(&mut self, item: Item) {
        let time = self.stamp();
        self.items.push((time, item));
    }

    fn begin(&mut self) {
        if !self.has_begun {
            self.has_begun = true;
            self.push(Item::Begin);
        }
    }

    fn lose(&mut self, cause: Cause) {
        let gap = Gap::of_one(cause, self.stamp());
        self.losses.add(gap);
    }
}

impl Queue {
    pub(super) fn new(most_bytes: usize) -> Queue {
        let (filled, finished) = (Condvar::new(), Condvar::new());
        Queue { most_bytes, state: Mutex::default(), filled, finished }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waking costs a system call, so only the first change to a batch does it.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        let is_awaited = take(&mut state.is_awaited);
        drop(state);
        if is_awaited {
            self.filled.notify_one();
        }
    }

    pub(super) fn begin(&self) {
        self.change(State::begin);
    }

    pub(super) fn push(&self, item: Item) {
        self.change(|state| state.push(item));
    }

    pub(super) fn push_request(&self, request: Pending) {
        let bytes = request.weight();
        self.change(|state| {
            state.begin();
            if state.bytes + bytes > self.most_bytes {
                return state.lose(Cause::QueueFull);
            }
            state.bytes += bytes;
            state.push(Item::Request(request));
        });
    }

    pub(super) fn lose(&self, cause: Cause) {
        self.change(|state| state.lose(cause));
    }

    /// Everything that is queued, once there is something or `patience` has run out.
    pub(super) fn take(&self, patience: Duration) -> Batch {
        let is_idle = |state: &mut State| {
            state.is_awaited =
                state.items.is_empty() && state.losses.0.is_empty() && !state.is_closed;
            state.is_awaited
        };
        let woken = self.filled.wait_timeout_while(self.lock(), patience, is_idle);
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        (state.bytes, state.is_awaited) = (0, false);
        Batch {
            items: take(&mut state.items),
            losses: take(&mut state.losses),
            watermark: (state.has_begun || state.is_closed).then(|| state.stamp()),
            is_last: state.is_closed,
        }
    }

    /// Says whether the writer finished in time.
    pub(super) fn close(&self, patience: Duration) -> bool {
        self.change(|state| state.is_closed = true);
        let woken = self.finished.wait_timeout_while(self.lock(), patience, |it| !it.is_finished);
        woken.unwrap_or_else(PoisonError::into_inner).0.is_finished
    }

    pub(super) fn finish(&self) {
        self.lock().is_finished = true;
        self.finished.notify_all();
    }
}
