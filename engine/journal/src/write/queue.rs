//! The queue between the review threads and the writer thread. It never makes a review wait: a
//! request that does not fit is dropped, and recorded as a gap.
//!
//! All timestamps are assigned under one lock, and strictly increase. So the time at which a batch
//! is taken can serve as a watermark: every earlier item is in that batch or a previous one.

use std::mem::take;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::encode::PendingRequest;
use crate::format::WebhookRule;
use crate::{Cause, Gap, Time};

pub(super) enum Item {
    /// The webhook has become ready, which starts the period that the journal covers.
    Begin,
    Registered(Vec<WebhookRule>),
    Request(PendingRequest),
}

/// Lost requests, merged into one gap for each cause.
#[derive(Default)]
pub(super) struct Losses(pub(super) Vec<Gap>);

/// Everything that was queued since the writer last took a batch.
pub(super) struct Batch {
    pub(super) items: Vec<(Time, Item)>,
    pub(super) losses: Losses,
    /// `None` until the webhook has begun to serve.
    pub(super) watermark: Option<Time>,
    pub(super) is_last: bool,
}

pub(super) struct Queue {
    max_bytes: usize,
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
    is_writer_waiting: bool,
    is_closed: bool,
    is_finished: bool,
}

impl Losses {
    pub(super) fn add(&mut self, gap: Gap) {
        match self.0.iter_mut().find(|earlier| earlier.cause == gap.cause) {
            Some(earlier) => earlier.merge(&gap),
            None => self.0.push(gap),
        }
    }
}

impl State {
    fn next_time(&mut self) -> Time {
        self.latest = Time::now().max(self.latest.plus(Time::TICK));
        self.latest
    }

    fn push(&mut self, item: Item) {
        let time = self.next_time();
        self.items.push((time, item));
    }

    fn begin(&mut self) {
        if !self.has_begun {
            self.has_begun = true;
            self.push(Item::Begin);
        }
    }

    fn record_loss(&mut self, cause: Cause) {
        let gap = Gap::of_request(cause, self.next_time());
        self.losses.add(gap);
    }
}

impl Queue {
    pub(super) fn new(max_bytes: usize) -> Queue {
        Queue {
            max_bytes,
            state: Mutex::default(),
            filled: Condvar::new(),
            finished: Condvar::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies `update`, and wakes the writer if it is waiting. Waking costs a system call, so only
    /// the first update of a batch does it.
    fn update(&self, update: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        update(&mut state);
        let is_writer_waiting = take(&mut state.is_writer_waiting);
        drop(state);
        if is_writer_waiting {
            self.filled.notify_one();
        }
    }

    pub(super) fn begin(&self) {
        self.update(State::begin);
    }

    pub(super) fn push(&self, item: Item) {
        self.update(|state| state.push(item));
    }

    pub(super) fn push_request(&self, request: PendingRequest) {
        let bytes = request.estimated_bytes();
        self.update(|state| {
            state.begin();
            if state.bytes + bytes > self.max_bytes {
                return state.record_loss(Cause::QueueFull);
            }
            state.bytes += bytes;
            state.push(Item::Request(request));
        });
    }

    pub(super) fn record_loss(&self, cause: Cause) {
        self.update(|state| state.record_loss(cause));
    }

    /// Waits until something is queued or `timeout` has passed, and then empties the queue.
    pub(super) fn take(&self, timeout: Duration) -> Batch {
        let is_idle = |state: &mut State| {
            state.is_writer_waiting =
                state.items.is_empty() && state.losses.0.is_empty() && !state.is_closed;
            state.is_writer_waiting
        };
        let woken = self.filled.wait_timeout_while(self.lock(), timeout, is_idle);
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.bytes = 0;
        state.is_writer_waiting = false;
        Batch {
            items: take(&mut state.items),
            losses: take(&mut state.losses),
            watermark: (state.has_begun || state.is_closed).then(|| state.next_time()),
            is_last: state.is_closed,
        }
    }

    /// Tells the writer to finish, and waits for it. Returns whether it finished within `timeout`.
    pub(super) fn close(&self, timeout: Duration) -> bool {
        self.update(|state| state.is_closed = true);
        let woken =
            self.finished.wait_timeout_while(self.lock(), timeout, |state| !state.is_finished);
        woken.unwrap_or_else(PoisonError::into_inner).0.is_finished
    }

    /// Tells [`Queue::close`] that the writer has written its last batch.
    pub(super) fn finish(&self) {
        self.lock().is_finished = true;
        self.finished.notify_all();
    }
}
