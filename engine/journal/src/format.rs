//! Version 1 of the format, which every later release must read. A segment is lines, each the
//! CRC-32 of a record in hexadecimal, a space, and that record in JSON.

use celgate::Interest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Time;
use super::question::Question;

pub(super) const VERSION: u64 = 1;
pub(super) const MOST_LINE_BYTES: usize = 64 << 20;
const CHECKSUM_DIGITS: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Record {
    Segment(Header),
    Registered(Registered),
    Request(Judged),
    Gap(Gap),
    Watermark(Watermark),
}

/// A segment's first record.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) version: u64,
    /// The host's name.
    pub(super) replica: String,
    /// When the run, which is one process's life, opened its journal.
    pub(super) started: Time,
    /// How many requests and gaps the run had written.
    pub(super) before: u64,
    /// Segments that were last written up to this time have been deleted, to keep within the cap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rotated: Option<Time>,
}

/// What the API server is asked to send, from `time` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Registered {
    pub(super) time: Time,
    pub(super) rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Rule {
    pub(super) groups: Vec<String>,
    pub(super) resources: Vec<String>,
    pub(super) operations: Vec<String>,
}

/// Whatever the run judged up to `time` is above, or else within a gap that is.
#[derive(Serialize, Deserialize)]
pub(super) struct Watermark {
    pub(super) time: Time,
    /// As in the [`Header`].
    pub(super) before: u64,
    /// The run has stopped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) last: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Judged {
    pub(super) time: Time,
    /// What the rules took for the time.
    pub(super) clock: Time,
    pub(super) allowed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) violations: Vec<Violation>,
    pub(super) request: Partial,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) lookups: Vec<Lookup>,
}

/// A policy that failed, or ended in an error. The message is not kept, since it can quote anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// The policy's name.
    pub policy: String,
    /// `fail` or `error`.
    pub outcome: String,
    /// `deny`, `warn` or `audit`.
    pub action: String,
}

/// JSON with placeholders.
#[derive(Serialize, Deserialize)]
pub(super) struct Partial {
    pub(super) value: Box<RawValue>,
    /// Their paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) redacted: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Lookup {
    pub(super) question: Question,
    pub(super) answer: Answer<Partial>,
}

/// An error's text is not kept, since it can quote what was sent or received.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Answer<V> {
    Values(Vec<V>),
    Failed,
    Unanswered,
}

/// A stretch of time from which requests are missing, or may be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// Why.
    pub cause: Cause,
    /// It starts just after this. `None` if there is no telling.
    pub from: Option<Time>,
    /// It ends just before this. `None` if there is no telling.
    pub to: Option<Time>,
    /// How many requests are missing, if they were counted.
    pub lost: Option<u64>,
}

/// Why there is a [`Gap`]. The first five are written, and the others are found by reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "`describe` says it")]
pub enum Cause {
    QueueFull,
    DiskFull,
    WriteFailed,
    TooLarge,
    NoVerdict,
    Crash,
    Downtime,
    Rotation,
    Damage,
    Unwritten,
}

impl Cause {
    /// In words.
    pub fn describe(self) -> &'static str {
        match self {
            Cause::QueueFull => "the queue was full",
            Cause::DiskFull => "the disk was full",
            Cause::WriteFailed => "writing failed",
            Cause::TooLarge => "a request was too large to record",
            Cause::NoVerdict => "the webhook reached no verdict",
            Cause::Crash => {
                "the run ends with no stop: a crash, a full disk, or a copy made while it ran"
            }
            Cause::Downtime => "nothing was recording",
            Cause::Rotation => "rotation deleted the oldest segments",
            Cause::Damage => "records are damaged or missing",
            Cause::Unwritten => "no watermark has been written for this time yet",
        }
    }
}

impl Gap {
    pub(super) fn between(cause: Cause, from: Option<Time>, to: Option<Time>) -> Gap {
        Gap { cause, from, to, lost: None }
    }

    /// For the one request of this time.
    pub(super) fn of_one(cause: Cause, time: Time) -> Gap {
        let (from, to) = (Some(time.minus(Time::TICK)), Some(time.plus(Time::TICK)));
        Gap { cause, from, to, lost: Some(1) }
    }

    /// Widens it to take in another.
    pub(super) fn absorb(&mut self, other: &Gap) {
        self.from = self.from.min(other.from);
        self.to = self.to.zip(other.to).map(|(own, other)| own.max(other));
        self.lost = self.lost.zip(other.lost).map(|(own, other)| own.saturating_add(other));
    }
}

impl Rule {
    pub(super) fn of(interest: Interest) -> Rule {
        let operations = interest.operations.iter().map(ToString::to_string).collect();
        Rule { groups: interest.groups, resources: interest.resources, operations }
    }

    pub(super) fn covers(&self, group: &str, resource: &str, operation: &str) -> bool {
        let in_group = |own_group: &String| {
            self.resources.iter().any(|own| covers((own_group, own), (group, resource)))
        };
        self.operations.iter().any(|own| own == operation) && self.groups.iter().any(in_group)
    }
}

/// Whether one group and resource, as in a policy's rule, take in all of another.
pub fn covers(wide: (&str, &str), narrow: (&str, &str)) -> bool {
    fn parts<'a>((group, resource): (&'a str, &'a str)) -> [&'a str; 3] {
        let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        [group, plural, subresource]
    }
    parts(wide).into_iter().zip(parts(narrow)).all(|(wide, narrow)| wide == "*" || wide == narrow)
}

impl Record {
    /// With its line break.
    pub(super) fn to_line(&self) -> Vec<u8> {
        let mut line = vec![b' '; CHECKSUM_DIGITS + 1];
        // Strings and numbers cannot fail to serialise.
        let _ = serde_json::to_writer(&mut line, self);
        let checksum = checksum(&line[CHECKSUM_DIGITS + 1..]);
        line[..CHECKSUM_DIGITS].copy_from_slice(checksum.as_bytes());
        line.push(b'\n');
        line
    }

    /// Whether watermarks count it.
    pub(super) fn is_counted(&self) -> bool {
        matches!(self, Record::Request(_) | Record::Gap(_))
    }
}

/// The JSON of a line without its line break, if the checksum holds.
pub(super) fn verified(line: &[u8]) -> Option<&[u8]> {
    let (digits, rest) = line.split_at_checked(CHECKSUM_DIGITS)?;
    rest.strip_prefix(b" ").filter(|json| checksum(json).as_bytes() == digits)
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(json))
}
