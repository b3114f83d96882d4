//! Follows one run through its segments. The time between two watermarks is covered only if every
//! line between them is sound, and their counts differ by as many records as were found.

use std::io::{self, BufRead};
use std::path::PathBuf;

use serde::Deserialize;

use super::{Ending, Entry, Source, read_line};
use crate::format::{Header, Record, VERSION, Watermark, verified};
use crate::{Cause, Gap, Time, files};

pub(super) struct Run {
    pub(super) folder: Option<PathBuf>,
    source: Source,
    started: Option<Time>,
    has_header: bool,
    /// The requests and gaps so far, by the writer's count.
    count: u64,
    /// Why the time since the last watermark is not covered.
    doubt: Option<Cause>,
}

/// All that later versions promise to keep of a header.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Versioned {
    Segment { version: u64 },
}

impl Run {
    pub(super) fn new(name: String) -> Run {
        let started = files::start_of(&name);
        let (replica, gaps, registered) = Default::default();
        let ending = Ending::Cut;
        let source = Source { name, replica, span: None, ending, refused: 0, gaps, registered };
        Run { folder: None, source, started, has_header: false, count: 0, doubt: None }
    }

    /// Reads its next segment.
    pub(super) fn read(
        &mut self,
        mut segment: impl BufRead,
        is_open: bool,
        each: &mut dyn FnMut(Entry),
    ) -> io::Result<()> {
        self.source.ending = if is_open { Ending::Running } else { Ending::Cut };
        let mut line = Vec::new();
        while read_line(&mut segment, &mut line)? {
            let whole = line.strip_suffix(b"\n");
            let json = verified(whole.unwrap_or(&line));
            if let Some(Ok(Versioned::Segment { version })) = json.map(serde_json::from_slice)
                && version != VERSION
            {
                return Err(io::Error::other(format!(
                    "it is a journal of version {version}, and this celgate reads version {VERSION}"
                )));
            }
            match json.map(serde_json::from_slice) {
                Some(Ok(record)) => self.take(record, each),
                // Cut short. If it mattered, a count or the lack of a stop will show it.
                _ if whole.is_none() => {}
                _ => self.doubt = self.doubt.or(Some(Cause::Damage)),
            }
            if whole.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn take(&mut self, record: Record, each: &mut dyn FnMut(Entry)) {
        self.count = self.count.saturating_add(u64::from(record.is_counted()));
        match record {
            Record::Segment(header) => self.header(header),
            Record::Registered(registered) => self.source.registered.push(registered),
            Record::Request(judged) => each(Entry::recorded(judged)),
            Record::Gap(gap) => self.source.gaps.push(gap),
            Record::Watermark(watermark) => self.watermark(&watermark),
        }
    }

    fn header(&mut self, header: Header) {
        if let Some(rotated) = header.rotated {
            self.source.gaps.push(Gap::between(Cause::Rotation, None, Some(rotated)));
        }
        let is_rotated = !self.has_header && header.rotated.is_some();
        self.check_count(header.before, if is_rotated { Cause::Rotation } else { Cause::Damage });
        (self.started, self.has_header) = (Some(header.started), true);
        self.source.replica = header.replica;
    }

    fn watermark(&mut self, &Watermark { time, before, last }: &Watermark) {
        self.check_count(before, Cause::Damage);
        if let Some(cause) = self.doubt.take() {
            let gap = Gap::between(cause, self.covered_until(), Some(time.plus(Time::TICK)));
            self.source.gaps.push(gap);
        }
        self.source.span = match self.source.span {
            // It never began to serve.
            None if last && self.count == 0 => None,
            span => Some((span.map_or(time, |(from, _)| from), time)),
        };
        if last {
            self.source.ending = Ending::Stopped;
        }
    }

    fn check_count(&mut self, written: u64, cause: Cause) {
        if written != self.count {
            (self.count, self.doubt) = (written, self.doubt.or(Some(cause)));
        }
    }

    fn covered_until(&self) -> Option<Time> {
        self.source.span.map(|(_, to)| to).or(self.started)
    }

    /// When the same replica next began to record. Only that shows that this run was over.
    pub(super) fn restart_among(&self, runs: &[Run]) -> Option<Time> {
        let is_successor = |other: &&Run| {
            other.folder == self.folder
                && (!self.has_header || other.source.replica == self.source.replica)
                && other.source.name != self.source.name
                && other.started > self.covered_until()
        };
        let began = |other: &Run| other.source.span.map(|(from, _)| from);
        runs.iter().filter(is_successor).filter_map(began).min()
    }

    pub(super) fn finish(mut self, restart: Option<Time>) -> Source {
        let cause = match self.source.ending {
            Ending::Cut => Some(Cause::Crash),
            _ => self.doubt,
        };
        let gap = cause.map(|cause| Gap::between(cause, self.covered_until(), restart));
        self.source.gaps.extend(gap);
        self.source
    }
}
