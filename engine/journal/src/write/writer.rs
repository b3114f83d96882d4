//! The thread that empties the queue. Each batch is its records, then its gaps, then a watermark.

use std::io;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

use super::Settings;
use super::queue::{Item, Losses, Queue};
use super::store::{Store, cause_of};
use crate::format::{Record, Registered, Watermark};
use crate::{Cause, Gap, Time};

/// The longest between two watermarks.
const HEARTBEAT: Duration = Duration::from_secs(5);
const SYNC_PERIOD: Duration = Duration::from_secs(1);
/// Lets requests gather, so that under load few of them have to wake the writer.
const PAUSE: Duration = Duration::from_millis(10);
const WARNING_PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Counters {
    pub(super) recorded: Counter,
    pub(super) lost: Counter,
}

pub(super) struct Writer {
    store: Store,
    settings: Settings,
    counters: Arc<Counters>,
    /// Not yet marked on disk. No watermark may pass them.
    losses: Losses,
    warned: Vec<(Cause, Instant)>,
}

impl Writer {
    pub(super) fn new(store: Store, settings: &Settings, counters: Arc<Counters>) -> Writer {
        let (losses, warned) = Default::default();
        Writer { store, settings: settings.clone(), counters, losses, warned }
    }

    pub(super) fn run(mut self, queue: &Queue) {
        let (mut synced, mut has_work_left) = (Instant::now(), false);
        loop {
            let batch = queue.take(if has_work_left { SYNC_PERIOD } else { HEARTBEAT });
            let must_sync = has_work_left || !batch.items.is_empty();
            batch.items.into_iter().for_each(|(time, item)| self.write(time, item));
            batch.losses.0.into_iter().for_each(|gap| self.lose(gap));
            let mut outcome = self.mark(batch.watermark, batch.is_last);
            has_work_left = must_sync;
            if batch.is_last || must_sync && synced.elapsed() >= SYNC_PERIOD {
                outcome = outcome.and(self.store.sync());
                (synced, has_work_left) = (Instant::now(), false);
            }
            if let Err(error) = outcome {
                self.warn(cause_of(&error), &error.to_string());
                self.store.abandon(&error);
                has_work_left = true;
            }
            if batch.is_last {
                drop(self);
                return queue.finish();
            }
            sleep(PAUSE);
        }
    }

    fn write(&mut self, time: Time, item: Item) {
        match item {
            // If this fails, coverage only starts later.
            Item::Begin => drop(self.watermark(time, false)),
            Item::Registered(rules) => {
                if self.store.registered.as_ref().is_none_or(|earlier| earlier.rules != rules) {
                    let registered = Registered { time, rules };
                    // The next segment's opening has it in any case.
                    if let Err(error) = self.store.append(&Record::Registered(registered.clone())) {
                        self.store.abandon(&error);
                    }
                    self.store.registered = Some(registered);
                }
            }
            Item::Request(pending) => {
                let record = pending.encode(time, &self.settings).map(Record::Request);
                match record.map_or(Ok(false), |record| self.store.append(&record)) {
                    Ok(true) => drop(self.counters.recorded.inc()),
                    Ok(false) => self.lose(Gap::of_one(Cause::TooLarge, time)),
                    Err(error) => {
                        self.warn(cause_of(&error), &error.to_string());
                        self.lose(Gap::of_one(cause_of(&error), time));
                    }
                }
            }
        }
    }

    fn lose(&mut self, gap: Gap) {
        self.warn(gap.cause, gap.cause.describe());
        self.counters.lost.inc_by(gap.lost.unwrap_or_default());
        self.losses.add(gap);
    }

    fn mark(&mut self, watermark: Option<Time>, is_last: bool) -> io::Result<()> {
        while let Some(gap) = self.losses.0.last() {
            self.store.append(&Record::Gap(gap.clone()))?;
            self.losses.0.pop();
        }
        watermark.map_or(Ok(()), |time| self.watermark(time, is_last))
    }

    fn watermark(&mut self, time: Time, last: bool) -> io::Result<()> {
        let watermark = Watermark { time, before: self.store.count(), last };
        self.store.append(&Record::Watermark(watermark)).map(drop)
    }

    fn warn(&mut self, kind: Cause, cause: &str) {
        self.warned.retain(|(_, when)| when.elapsed() < WARNING_PERIOD);
        if self.warned.iter().all(|(warned, _)| *warned != kind) {
            self.warned.push((kind, Instant::now()));
            tracing::warn!(cause, "the journal has a gap");
        }
    }
}
