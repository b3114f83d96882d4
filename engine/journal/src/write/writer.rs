//! The thread that empties the queue. For each batch it writes the records, then the gaps, then a
//! watermark.

use std::io;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

use super::Settings;
use super::queue::{Item, Losses, Queue};
use super::store::{Appended, SegmentStore, cause_of};
use crate::format::{Record, RegistrationRecord, Watermark};
use crate::{Cause, Gap, Time};

/// The longest time between two watermarks, when no requests arrive.
const WATERMARK_PERIOD: Duration = Duration::from_secs(5);
const SYNC_PERIOD: Duration = Duration::from_secs(1);
/// A pause after each batch, so that under load few requests have to wake the writer.
const BATCH_DELAY: Duration = Duration::from_millis(10);
const WARNING_PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Counters {
    pub(super) recorded: Counter,
    pub(super) lost: Counter,
}

pub(super) struct Writer {
    store: SegmentStore,
    settings: Settings,
    counters: Arc<Counters>,
    /// Losses whose gap records are not written yet. No watermark may be written before them,
    /// because it would claim that their period is complete.
    losses: Losses,
    /// When each cause of loss was last logged.
    warned: Vec<(Cause, Instant)>,
}

impl Writer {
    pub(super) fn new(store: SegmentStore, settings: &Settings, counters: Arc<Counters>) -> Writer {
        Writer {
            store,
            settings: settings.clone(),
            counters,
            losses: Losses::default(),
            warned: Vec::new(),
        }
    }

    pub(super) fn run(mut self, queue: &Queue) {
        let mut synced = Instant::now();
        let mut has_work_left = false;
        loop {
            let batch = queue.take(if has_work_left { SYNC_PERIOD } else { WATERMARK_PERIOD });
            let must_sync = has_work_left || !batch.items.is_empty();
            batch.items.into_iter().for_each(|(time, item)| self.write(time, item));
            batch.losses.0.into_iter().for_each(|gap| self.record_loss(gap));
            let mut outcome = self.end_batch(batch.watermark, batch.is_last);
            has_work_left = must_sync;
            if batch.is_last || must_sync && synced.elapsed() >= SYNC_PERIOD {
                outcome = outcome.and(self.store.sync());
                synced = Instant::now();
                has_work_left = false;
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
            sleep(BATCH_DELAY);
        }
    }

    fn write(&mut self, time: Time, item: Item) {
        match item {
            // An error is ignored, because it only makes coverage start at the next watermark.
            Item::Begin => {
                let watermark = Watermark { time, before: self.store.count(), last: false };
                drop(self.store.append(&Record::Watermark(watermark)));
            }
            Item::Registered(rules) => {
                if self.store.registered.as_ref().is_none_or(|earlier| earlier.rules != rules) {
                    let registered = RegistrationRecord { time, rules };
                    // After an error the registration is not lost, because every new segment starts
                    // with it.
                    if let Err(error) = self.store.append(&Record::Registered(registered.clone())) {
                        self.store.abandon(&error);
                    }
                    self.store.registered = Some(registered);
                }
            }
            Item::Request(pending) => {
                let record = pending.encode(time, &self.settings).map(Record::Request);
                match record.map_or(Ok(Appended::TooLarge), |record| self.store.append(&record)) {
                    Ok(Appended::Written) => drop(self.counters.recorded.inc()),
                    Ok(Appended::TooLarge) => {
                        self.record_loss(Gap::of_request(Cause::TooLarge, time))
                    }
                    Err(error) => {
                        self.warn(cause_of(&error), &error.to_string());
                        self.record_loss(Gap::of_request(cause_of(&error), time));
                    }
                }
            }
        }
    }

    fn record_loss(&mut self, gap: Gap) {
        self.warn(gap.cause, gap.cause.describe());
        self.counters.lost.inc_by(gap.lost.unwrap_or_default());
        self.losses.add(gap);
    }

    /// Writes the pending gap records, and then the watermark if the batch has one.
    fn end_batch(&mut self, watermark: Option<Time>, is_last: bool) -> io::Result<()> {
        while let Some(gap) = self.losses.0.last() {
            self.store.append(&Record::Gap(gap.clone()))?;
            self.losses.0.pop();
        }
        let Some(time) = watermark else { return Ok(()) };
        let watermark = Watermark { time, before: self.store.count(), last: is_last };
        self.store.append(&Record::Watermark(watermark)).map(drop)
    }

    /// Logs a loss, at most once in [`WARNING_PERIOD`] for each `kind`.
    fn warn(&mut self, kind: Cause, cause: &str) {
        self.warned.retain(|(_, when)| when.elapsed() < WARNING_PERIOD);
        if self.warned.iter().all(|(warned, _)| *warned != kind) {
            self.warned.push((kind, Instant::now()));
            tracing::warn!(cause, "the journal has a gap");
        }
    }
}
