//! Reads one run's segments, and finds the gaps in them.
//!
//! The time between two watermarks is covered only if every line between them passes its checksum,
//! and their `before` counts differ by the number of records that were found.

use std::io::BufRead;
use std::path::PathBuf;

use serde::Deserialize;

use super::error::SegmentError;
use super::{Ending, Entry, Source, read_line};
use crate::format::{Header, Record, VERSION, Watermark, verify_checksum};
use crate::{Cause, Gap, Time, files};

/// Whether a writer holds the lock on a segment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SegmentState {
    Closed,
    Open,
}

/// Reads the segments of one run, which is the life of one process, in order.
pub(super) struct RunReader {
    pub(super) folder: Option<PathBuf>,
    source: Source,
    started: Option<Time>,
    has_header: bool,
    /// How many request and gap records the writer had written at this point.
    count: u64,
    /// Why the time since the last watermark is not covered, if it is not. The next watermark ends
    /// that gap.
    pending_gap: Option<Cause>,
}

/// The only part of a segment's header that every later version of the format must keep.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum VersionOnly {
    Segment { version: u64 },
}

impl RunReader {
    pub(super) fn new(name: String) -> RunReader {
        let started = files::run_start_time(&name);
        let source = Source::new(name, Ending::Cut);
        RunReader { folder: None, source, started, has_header: false, count: 0, pending_gap: None }
    }

    /// Reads the run's next segment, and calls `each` for every request in it.
    pub(super) fn read(
        &mut self,
        mut segment: impl BufRead,
        state: SegmentState,
        each: &mut dyn FnMut(Entry),
    ) -> Result<(), SegmentError> {
        self.source.ending = match state {
            SegmentState::Open => Ending::Running,
            SegmentState::Closed => Ending::Cut,
        };
        let mut line = Vec::new();
        while read_line(&mut segment, &mut line)? {
            let terminated = line.strip_suffix(b"\n");
            let json = verify_checksum(terminated.unwrap_or(&line));
            if let Some(Ok(VersionOnly::Segment { version })) = json.map(serde_json::from_slice)
                && version != VERSION
            {
                return Err(SegmentError::UnsupportedVersion(version));
            }
            match json.map(serde_json::from_slice) {
                Some(Ok(record)) => self.apply(record, each),
                // The last line is incomplete. If a record was lost with it, a later count or the
                // missing final watermark reveals that.
                _ if terminated.is_none() => {}
                _ => self.pending_gap = self.pending_gap.or(Some(Cause::Damage)),
            }
            if terminated.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn apply(&mut self, record: Record, each: &mut dyn FnMut(Entry)) {
        self.count = self.count.saturating_add(u64::from(record.is_counted()));
        match record {
            Record::Segment(header) => self.apply_header(header),
            Record::Registered(registered) => self.source.registered.push(registered),
            Record::Request(record) => each(Entry::from_journal(record)),
            Record::Gap(gap) => self.source.gaps.push(gap),
            Record::Watermark(watermark) => self.apply_watermark(&watermark),
        }
    }

    fn apply_header(&mut self, header: Header) {
        if let Some(rotated) = header.rotated {
            self.source.gaps.push(Gap::between(Cause::Rotation, None, Some(rotated)));
        }
        let is_rotated = !self.has_header && header.rotated.is_some();
        self.check_count(header.before, if is_rotated { Cause::Rotation } else { Cause::Damage });
        self.started = Some(header.started);
        self.has_header = true;
        self.source.replica = header.replica;
    }

    fn apply_watermark(&mut self, &Watermark { time, before, last }: &Watermark) {
        self.check_count(before, Cause::Damage);
        if let Some(cause) = self.pending_gap.take() {
            let gap = Gap::between(cause, self.covered_until(), Some(time.plus(Time::TICK)));
            self.source.gaps.push(gap);
        }
        self.source.span = match self.source.span {
            // The run stopped before it began to serve, so it covers nothing.
            None if last && self.count == 0 => None,
            span => Some((span.map_or(time, |(from, _)| from), time)),
        };
        if last {
            self.source.ending = Ending::Stopped;
        }
    }

    /// Notes a gap with `cause` if the writer's count differs from the number of records found.
    fn check_count(&mut self, written: u64, cause: Cause) {
        if written != self.count {
            self.count = written;
            self.pending_gap = self.pending_gap.or(Some(cause));
        }
    }

    fn covered_until(&self) -> Option<Time> {
        self.source.span.map(|(_, to)| to).or(self.started)
    }

    /// Returns when the same replica next began to record in the same folder. A crash gap ends only
    /// there, because nothing else proves that this run had stopped serving.
    pub(super) fn restart_among(&self, runs: &[RunReader]) -> Option<Time> {
        let is_successor = |other: &&RunReader| {
            other.folder == self.folder
                && (!self.has_header || other.source.replica == self.source.replica)
                && other.source.name != self.source.name
                && other.started > self.covered_until()
        };
        let began = |other: &RunReader| other.source.span.map(|(from, _)| from);
        runs.iter().filter(is_successor).filter_map(began).min()
    }

    /// Adds the gap that a crash or damage leaves after the last watermark, up to `restart`.
    pub(super) fn finish(mut self, restart: Option<Time>) -> Source {
        let cause = match self.source.ending {
            Ending::Cut => Some(Cause::Crash),
            _ => self.pending_gap,
        };
        let gap = cause.map(|cause| Gap::between(cause, self.covered_until(), restart));
        self.source.gaps.extend(gap);
        self.source
    }
}
